import numpy as np
import pytest
import torch
from torch.nn import functional as dense
from torch.testing import assert_close

from perception_io.errors import InputError
from spvnas_pipeline.sparse.functional import convolve, devoxelize, scatter_max, scatter_mean, voxelize
from spvnas_pipeline.sparse.tensor import SparseTensor

SIDE = 12
both_engines = pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=["kernels", "reference"])


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def occupied(side, share=0.3):
    """Shuffled cells of two dense volumes."""
    cells = (torch.rand(2, side, side, side) < share).nonzero()
    return cells[torch.randperm(len(cells))]


def centred(cells, stride):
    return cells * torch.tensor([1, stride, stride, stride]) - torch.tensor([0, 4, 8, 4])


def as_volume(cells, features, side):
    volume = features.new_zeros(2, side, side, side, features.shape[1]).index_put(tuple(cells.T), features)
    return volume.permute(0, 4, 1, 2, 3)


def assert_same_with_gradients(ours, expected, inputs):
    assert_close(ours, expected, atol=1e-3, rtol=1e-4)
    upstream = torch.randn_like(ours)
    for a, b in zip(*(torch.autograd.grad(y, inputs, upstream) for y in (ours, expected)), strict=True):
        assert_close(a, b, atol=1e-3, rtol=1e-4)


@both_engines
@pytest.mark.parametrize("elsewhere", [False, True], ids=["default voxels", "given voxels"])
@pytest.mark.parametrize(
    ("size", "stride", "inputs", "outputs"),
    [(3, 1, 4, 16), (3, 1, 21, 83), (1, 1, 33, 5), (5, 1, 3, 40), (2, 2, 16, 64), (3, 2, 1, 1), (2, 1, 7, 9)],
)
def test_sparse_equals_dense_convolution(size, stride, inputs, outputs, elsewhere, dtype):
    cells = occupied(SIDE)
    features = torch.randn(len(cells), inputs, dtype=dtype, requires_grad=True)
    kernel = torch.randn(size, size, size, inputs, outputs, dtype=dtype, requires_grad=True)
    onto = centred(occupied(SIDE // stride), stride) if elsewhere else None

    result = convolve(SparseTensor(features, centred(cells, 1)), kernel, stride, onto=onto)

    if elsewhere or stride == 1:
        assert result.coordinates.tolist() == (onto if elsewhere else centred(cells, 1)).tolist()
    else:
        parents = centred(cells // torch.tensor([1, 2, 2, 2]), 2)
        assert result.coordinates.tolist() == parents.unique(dim=0).tolist()
    margins = (size // 2, size // 2) if size % 2 else (0, size - 1)
    volume = dense.pad(as_volume(cells, features, SIDE), margins * 3)
    expected = dense.conv3d(volume, kernel.permute(4, 3, 0, 1, 2), stride=stride)
    batch, x, y, z = (result.coordinates + torch.tensor([0, 4, 8, 4])).T
    expected = expected[batch, :, x // stride, y // stride, z // stride]
    assert_same_with_gradients(result.features, expected, (features, kernel))


@both_engines
@pytest.mark.parametrize("size", [2, 3])
def test_sparse_equals_dense_transposed_convolution(size, dtype):
    coarse, fine = occupied(SIDE // 2), occupied(SIDE)
    features = torch.randn(len(coarse), 10, dtype=dtype, requires_grad=True)
    kernel = torch.randn(size, size, size, 10, 20, dtype=dtype, requires_grad=True)

    result = convolve(SparseTensor(features, centred(coarse, 2), 2), kernel, 2, True, centred(fine, 1))

    volume, margin = as_volume(coarse, features, SIDE // 2), size % 2
    expected = dense.conv_transpose3d(volume, kernel.permute(3, 4, 0, 1, 2), None, 2, margin, margin)
    assert_same_with_gradients(result.features, expected.movedim(1, 4)[tuple(fine.T)], (features, kernel))


@both_engines
@pytest.mark.parametrize("scatter", [scatter_mean, scatter_max])
def test_scatter_equals_a_loop_over_groups(scatter, dtype):
    values = torch.randint(-4, 2, (900, 19)).to(dtype).requires_grad_()  # Ties, and maxima of 0 and below.
    index = torch.randint(0, 600, (900,))
    reduce = torch.mean if scatter is scatter_mean else torch.amax
    groups = [values[index == group] for group in range(610)]
    expected = torch.stack([reduce(group, 0) if len(group) else values.new_zeros(19) for group in groups])
    assert_same_with_gradients(scatter(values, index, 610), expected, values)


@both_engines
@pytest.mark.parametrize("normalise", [False, True])
def test_devoxelize_equals_dense_interpolation(normalise, dtype):
    cells = occupied(SIDE, 0.6)
    features = torch.randn(len(cells), 5, dtype=dtype, requires_grad=True)
    positions, batch = torch.rand(2, 400, 3) * (SIDE - 1), torch.arange(2).repeat_interleave(400)
    xyz = (2 * positions.flatten(0, 1) - torch.tensor([4, 8, 4])) * 0.25

    result = devoxelize(SparseTensor(features, centred(cells, 2), 2), xyz, 0.25, batch, normalise)

    def sampled(values):
        where = (positions.flip(2) * 2 / (SIDE - 1) - 1).to(dtype)[:, None, None]
        volume = as_volume(cells, values, SIDE)
        return dense.grid_sample(volume, where, align_corners=True).movedim(1, 4).flatten(0, 3)

    expected = sampled(features) / (sampled(torch.ones_like(features)) + 1e-8 if normalise else 1)
    assert_same_with_gradients(result, expected, features)


def test_voxelize_floors_and_keeps_batches_apart():
    xyz = torch.tensor([[0.05, 0, 0], [-0.05, 0, 0], [0.09, 0.01, 0], [0.05, 0, 0]])
    features, batch = torch.tensor([[1.0], [2], [4], [8]]), torch.tensor([0, 0, 0, 1])
    for reduce, pooled in (("mean", 2.5), ("max", 4)):
        x, rows = voxelize(xyz, features, 0.1, batch, reduce)
        assert x.coordinates[rows].tolist() == [[0, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 0], [1, 0, 0, 0]]
        assert x.features[rows, 0].tolist() == [pooled, 2, pooled, 8]


def test_batch_indices_may_be_a_numpy_array_on_the_cpu():
    x, _ = voxelize(torch.zeros(2, 3), torch.tensor([[1.0], [2]]), 0.1, np.arange(2))
    assert devoxelize(x, torch.zeros(1, 3), 0.1, np.array([1])).tolist() == [[2]]


def test_no_points_give_no_rows_and_zero_gradients():
    kernel = torch.ones(3, 3, 3, 2, 5, requires_grad=True)
    x, _ = voxelize(torch.empty(0, 3), torch.empty(0, 2), 0.1)
    result = devoxelize(convolve(x, kernel, 2), torch.ones(4, 3), 0.1)
    result.sum().backward()
    assert result.shape == (4, 5) and not result.any() and not kernel.grad.any()


def test_neighbouring_columns_of_a_view_do_not_leak_in():
    cells, wide = occupied(4), torch.full((200, 16), torch.nan)
    features = wide[: len(cells), :5].normal_()
    kernel = torch.randn(3, 3, 3, 5, 3)
    x, _ = voxelize(cells[:, 1:].float(), features, 1, cells[:, 0])
    assert convolve(x.with_features(features), kernel).features.isfinite().all()


ONE = torch.ones(1, 2)
ORIGIN = torch.zeros(1, 4, dtype=torch.long)


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda: voxelize(torch.tensor([[np.nan, 0, 0]]), ONE, 0.1), "finite"),
        (lambda: voxelize(torch.tensor([[1e6, 0, 0]]), ONE, 0.1), "within"),
        (lambda: voxelize(torch.zeros(2, 3), ONE, 0.1), "N x C values"),
        (lambda: voxelize(torch.zeros(1, 3), ONE, 0), "positive"),
        (lambda: voxelize(torch.zeros(1, 3), ONE, 1, torch.tensor([600])), "batch indices"),
        (lambda: scatter_mean(ONE, torch.tensor([-1])), "indices must"),
        (lambda: scatter_max(ONE, torch.tensor([3]), 3), "indices must"),
        (lambda: SparseTensor(torch.ones(2, 2), ORIGIN.repeat(2, 1)), "distinct"),
        (lambda: SparseTensor(ONE, ORIGIN + 1, 2), "multiples"),
        (lambda: SparseTensor(torch.ones(3, 2), ORIGIN), "a row of features each"),
        (lambda: convolve(SparseTensor(ONE, ORIGIN), torch.ones(3, 3, 3, 4, 4)), "s x s x s x 2 x out"),
        (lambda: convolve(SparseTensor(ONE, ORIGIN), torch.ones(3, 3, 3, 2, 4), 3), "powers of two"),
        (lambda: convolve(SparseTensor(ONE, ORIGIN, 2), torch.ones(2, 2, 2, 2, 4), 2, True), "needs `onto`"),
    ],
)
def test_mistakes_are_named(mistake, cause):
    with pytest.raises(InputError, match=cause):
        mistake()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_features_are_pooled_and_devoxelised(dtype):
    xyz, features = torch.randn(300, 3), torch.rand(300, 4)
    expected, ours = (
        devoxelize(voxelize(xyz, given, 0.5)[0], xyz, 0.5) for given in (features, features.to(dtype))
    )
    assert ours.dtype == dtype
    assert_close(ours.float(), expected, atol=0.02, rtol=0)
