"""Sparse operations on PyTorch tensors. All pass gradients to features and kernels, and take batches."""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor

from perception_io.errors import InputError, unknown_name
from spvnas_pipeline.sparse.backends import engine_of
from spvnas_pipeline.sparse.core.grid import MAX_KERNEL_SIZE, MAX_STRIDE
from spvnas_pipeline.sparse.core.voxels import Points
from spvnas_pipeline.sparse.tensor import Layout, SparseTensor, checked_points

Reduction = Literal["mean", "max"]


def scatter_mean(values: Tensor, index: Tensor, count: int | None = None) -> Tensor:
    """Row i of the result is the mean of the rows of N x C `values` whose `index` is i, or 0 if none is."""
    engine, count = engine_of(values), _group_count(values, index, count)
    return engine.blend(values, engine.pooling(engine.array(index), count))


def scatter_max(values: Tensor, index: Tensor, count: int | None = None) -> Tensor:
    """As `scatter_mean`, for each channel's maximum. Equal maxima share the gradient."""
    return engine_of(values).group_max(values, index, _group_count(values, index, count))


def voxelize(
    xyz: Tensor, features: Tensor, voxel_size: float, batch: Tensor | None = None, reduce: Reduction = "mean"
) -> tuple[SparseTensor, Tensor]:
    """Pool points into the voxels floor(xyz / voxel_size). Also gives each point's row in the result."""
    scatters = {"mean": scatter_mean, "max": scatter_max}
    if reduce not in scatters:
        raise unknown_name("reduction", reduce, scatters)
    engine = engine_of(features)
    points = checked_points(engine, _positions(xyz, voxel_size), batch, 1)
    rows, voxels = torch.as_tensor(points.rows(1)).long(), points.finest
    return SparseTensor(scatters[reduce](features, rows, len(voxels)), Layout(engine, voxels)), rows


def devoxelize(
    x: SparseTensor, xyz: Tensor, voxel_size: float, batch: Tensor | None = None, normalise: bool = True
) -> Tensor:
    """Interpolate trilinearly at any points. A voxel's value sits at its lowest corner.

    With `normalise` the corners that exist share all the weight, as in SPVCNN. Without it absent corners
    count as zeros, as in MinkowskiEngine.
    """
    points = checked_points(x.layout.engine, _positions(xyz, voxel_size), batch, x.stride)
    return interpolate(x, points, normalise)


def interpolate(x: SparseTensor, points: Points, normalise: bool = True) -> Tensor:
    """`devoxelize` without its checks. `points` keeps the blend for the next call."""
    blend, features = points.interpolation(x.layout.voxels, normalise), x.layout.to_grid_order(x.features)
    return x.layout.engine.blend(features, blend) if blend else features


def convolve(
    x: SparseTensor,
    kernel: Tensor,
    stride: int = 1,
    transposed: bool = False,
    onto: SparseTensor | Tensor | None = None,
) -> SparseTensor:
    """Convolve with a size x size x size x in x out `kernel`, whose first axes are x, y and z.

    The result lies on the voxels of `onto`, a tensor or coordinates, in their order. By default it lies on
    those of `x` or, with a stride, on the coarser ones that contain them.
    """
    size, channels = len(kernel), x.features.shape[1]
    if kernel.shape[:-1] != (size, size, size, channels) or not 1 <= size <= MAX_KERNEL_SIZE:
        wanted = f"s x s x s x {channels} x out with s up to {MAX_KERNEL_SIZE}"
        raise InputError(f"the kernel must be {wanted}, not {[*kernel.shape]}")
    if kernel.dtype != x.features.dtype:
        raise InputError(f"the kernel is {kernel.dtype} but the features are {x.features.dtype}")
    return convolve_onto(_target(x, stride, transposed, onto), [x], kernel.flatten(0, 2), size, transposed)


def convolve_onto(
    target: Layout, inputs: Sequence[SparseTensor], kernel: Tensor, size: int, transposed: bool
) -> SparseTensor:
    """`convolve` without its checks, for an offsets x in x out kernel.

    The `inputs` lie on the same voxels. They count as concatenated, which the CPU does without a copy.
    """
    engine, source, _ = inputs[0].layout
    features = [x.layout.to_grid_order(x.features) for x in inputs]
    if size == 1 and target.voxels is source:
        result = engine.linear(features, kernel)
    else:
        result = engine.convolve(features, kernel, source.kernel_map(target.voxels, size, transposed))
    return SparseTensor(target.from_grid_order(result), target)


def _target(x: SparseTensor, stride: int, transposed: bool, onto: SparseTensor | Tensor | None) -> Layout:
    wanted = x.stride // max(stride, 1) if transposed else x.stride * stride
    if stride < 1 or stride & (stride - 1) or not 1 <= wanted <= MAX_STRIDE:
        raise InputError(f"strides are powers of two up to {MAX_STRIDE}; {stride} cannot follow {x.stride}")
    if isinstance(onto, Tensor):
        return Layout.at(x.layout.engine, onto, wanted)
    if onto is None and wanted > x.stride:
        return Layout(x.layout.engine, x.layout.voxels.at_stride(wanted))
    target = onto or x
    if target.stride != wanted:
        raise InputError(f"this convolution needs `onto` with stride {wanted}")
    return target.layout


def _positions(xyz: Tensor, voxel_size: float) -> Tensor:
    if not voxel_size > 0:
        raise InputError(f"the voxel size must be positive, not {voxel_size}")
    return (xyz.detach() / voxel_size).float()


def _group_count(values: Tensor, index: Tensor, count: int | None) -> int:
    if values.ndim != 2 or index.shape != values.shape[:1] or index.is_floating_point():
        given = f"{[*values.shape]} and {[*index.shape]}"
        raise InputError(f"need N x C values and N integer indices, not {given}")
    lowest, highest = map(int, index.aminmax()) if len(index) else (0, -1)
    if lowest < 0 or (count is not None and count <= highest):
        raise InputError("indices must lie between 0 and count - 1")
    return highest + 1 if count is None else count
