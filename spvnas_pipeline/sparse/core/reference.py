"""Every sparse operation in plain PyTorch, on any device: what the fast engines are checked against."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from spvnas_pipeline.sparse.core.grid import Grid, kernel_spacing, kernel_steps, pack, stride_mask
from spvnas_pipeline.sparse.core.interface import NORM_EPSILON, Engine, K, Norm

TorchGrid = Grid[Tensor]


class Table(NamedTuple):
    """A kernel map: for each target and kernel offset, a row below `sources`, or -1 if there is none."""

    rows: Tensor
    sources: int


class Weights(NamedTuple):
    """A blend: output row `targets[i]`, one of `outputs`, receives `weights[i]` times row `sources[i]`."""

    sources: Tensor
    targets: Tensor
    weights: Tensor
    outputs: int


class TorchEngine(Engine[Tensor, K, Weights]):
    """Everything but the convolution and its kernel map, which each subclass adds."""

    def array(self, tensor: Tensor) -> Tensor:
        return tensor

    def voxelize(self, positions: Tensor, batch: Tensor, stride: int) -> tuple[TorchGrid, Tensor]:
        x, y, z = positions.floor().long().T
        return _unique(pack(batch.long(), x, y, z), stride)

    def coarsen(self, grid: TorchGrid) -> tuple[TorchGrid, Tensor]:
        return _unique(grid.keys, 2 * grid.stride)

    def pooling(self, rows: Tensor, count: int) -> Weights:
        shares = 1 / torch.bincount(rows)[rows]
        return Weights(torch.arange(len(rows), device=rows.device), rows, shares, count)

    def interpolation(
        self, grid: TorchGrid, cells: TorchGrid, rows: Tensor, positions: Tensor, normalise: bool
    ) -> Weights:
        corners = neighbour_table(grid, cells, 2, False).rows[rows]
        scaled = positions / grid.stride
        inside = (scaled - scaled.floor())[:, None]
        upper = torch.tensor(list(product((False, True), repeat=3)), device=rows.device)
        weights = torch.where(upper, inside, 1 - inside).prod(2) * (corners >= 0)
        if normalise:
            weights = weights / (weights.sum(1, keepdim=True) + 1e-8)
        points, corner = weights.nonzero(as_tuple=True)
        return Weights(corners[points, corner], points, weights[points, corner], len(rows))

    def linear(self, features: Sequence[Tensor], kernel: Tensor) -> Tensor:
        return concatenate(features) @ kernel[0]

    def blend(self, features: Tensor, blend: Weights) -> Tensor:
        shares = features[blend.sources] * blend.weights[:, None].to(features.dtype)
        return features.new_zeros(blend.outputs, features.shape[1]).index_add(0, blend.targets, shares)

    def group_max(self, features: Tensor, index: Tensor, count: int) -> Tensor:
        lowest = features.new_full((count, features.shape[1]), -torch.inf)
        maxima = lowest.scatter_reduce(0, index.long()[:, None].expand_as(features), features, "amax")
        return maxima.masked_fill(torch.bincount(index, minlength=count)[:, None] == 0, 0)

    def normalise(self, features: Tensor, norm: Norm, relu: bool, residual: Tensor | None = None) -> Tensor:
        statistics = norm.running_mean, norm.running_var
        training = norm.momentum is not None
        result = functional.batch_norm(
            features, *statistics, norm.weight, norm.bias, training, norm.momentum or 0.0, NORM_EPSILON
        )
        if residual is not None:
            result = result + residual
        return result.relu() if relu else result


class ReferenceEngine(TorchEngine[Table]):
    def kernel_map(self, source: TorchGrid, target: TorchGrid, size: int, transposed: bool) -> Table:
        return neighbour_table(source, target, size, transposed)

    def convolve(self, features: Sequence[Tensor], kernel: Tensor, kernel_map: Table) -> Tensor:
        joined = concatenate(features)
        result = joined.new_zeros(len(kernel_map.rows), kernel.shape[2])
        for sources, matrix in zip(kernel_map.rows.T, kernel, strict=True):
            (targets,) = (sources >= 0).nonzero(as_tuple=True)
            result.index_add_(0, targets, joined[sources[targets]] @ matrix)
        return result


def neighbour_table(source: TorchGrid, target: TorchGrid, size: int, transposed: bool) -> Table:
    steps = kernel_steps(size, kernel_spacing(source, target, transposed))
    wanted = target.keys[:, None] + target.keys.new_tensor(steps)
    rows = torch.searchsorted(source.keys, wanted)
    found = functional.pad(source.keys, (0, 1), value=-1)[rows] == wanted
    return Table(torch.where(found, rows, -1), len(source.keys))


def concatenate(features: Sequence[Tensor]) -> Tensor:
    """Along the channels. A single tensor is not copied."""
    return features[0] if len(features) == 1 else torch.cat(list(features), 1)


def _unique(keys: Tensor, stride: int) -> tuple[TorchGrid, Tensor]:
    voxel_keys, rows = torch.unique(keys & stride_mask(stride), return_inverse=True)
    return Grid(voxel_keys, stride), rows
