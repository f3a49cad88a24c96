"""Sparse operations on PyTorch tensors. All pass gradients to features and kernels, and take batches."""

from typing import Literal

import torch
from torch import Tensor

from perception_io.errors import InputError, unknown_name
from spvnas_pipeline.sparse.core.grid import MAX_KERNEL_SIZE, MAX_STRIDE
from spvnas_pipeline.sparse.tensor import SparseTensor, Voxels, engine_of, find_voxels

Reduction = Literal["mean", "max"]


def scatter_mean(values: Tensor, index: Tensor, count: int | None = None) -> Tensor:
    """Row i of the result is the mean of the rows of N x C `values` whose `index` is i, or 0 if none is."""
    engine = engine_of(values)
    return engine.blend(values, engine.pooling(index, _group_count(values, index, count)))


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
    grid, rows = find_voxels(engine, _positions(xyz, voxel_size), batch, 1)
    rows = torch.as_tensor(rows).long()
    return SparseTensor(scatters[reduce](features, rows, len(grid.keys)), Voxels(engine, grid)), rows


def devoxelize(
    x: SparseTensor, xyz: Tensor, voxel_size: float, batch: Tensor | None = None, normalise: bool = True
) -> Tensor:
    """Interpolate trilinearly at any points. A voxel's value sits at its lowest corner.

    With `normalise` the corners that exist share all the weight, as in SPVCNN. Without it absent corners
    count as zeros, as in MinkowskiEngine.
    """
    engine, positions = x.voxels.engine, _positions(xyz, voxel_size)
    cells, rows = find_voxels(engine, positions, batch, x.stride)
    blend = engine.interpolation(x.voxels.grid, cells, rows, positions, normalise)
    return engine.blend(x.voxels.to_grid_order(x.features), blend)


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
    target = _target(x, stride, transposed, onto)
    kernel_map = x.voxels.kernel_map(target, size, transposed)
    result = x.voxels.engine.convolve([x.voxels.to_grid_order(x.features)], kernel.flatten(0, 2), kernel_map)
    return SparseTensor(target.from_grid_order(result), target)


def _target(x: SparseTensor, stride: int, transposed: bool, onto: SparseTensor | Tensor | None) -> Voxels:
    wanted = x.stride // max(stride, 1) if transposed else x.stride * stride
    if stride < 1 or stride & (stride - 1) or not 1 <= wanted <= MAX_STRIDE:
        raise InputError(f"strides are powers of two up to {MAX_STRIDE}; {stride} cannot follow {x.stride}")
    if isinstance(onto, Tensor):
        return Voxels.at(x.voxels.engine, onto, wanted)
    target = x.voxels if onto is None else onto.voxels
    while onto is None and target.grid.stride < wanted:
        target = target.coarser
    if target.grid.stride != wanted:
        raise InputError(f"this convolution needs `onto` with stride {wanted}")
    return target


def _positions(xyz: Tensor, voxel_size: float) -> Tensor:
    if not voxel_size > 0:
        raise InputError(f"the voxel size must be positive, not {voxel_size}")
    return (xyz.detach() / voxel_size).float()


def _group_count(values: Tensor, index: Tensor, count: int | None) -> int:
    if values.ndim != 2 or index.shape != values.shape[:1] or index.is_floating_point():
        raise InputError(
            f"need N x C values and N integer indices, not {[*values.shape]} and {[*index.shape]}"
        )
    lowest, highest = map(int, index.aminmax()) if len(index) else (0, -1)
    if lowest < 0 or (count is not None and count <= highest):
        raise InputError("indices must lie between 0 and count - 1")
    return highest + 1 if count is None else count
