"""Every sparse operation in plain PyTorch, on any device: what the fast engines are checked against."""

from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from spvnas_pipeline.sparse.core.grid import NORM_EPSILON, Grid, kernel_steps, pack, stride_mask


class Table(NamedTuple):
    """A kernel map: for each target and kernel offset, one of `sources` rows, or -1."""

    rows: Tensor
    sources: int


class Weights(NamedTuple):
    """A blend: output row `targets[i]`, one of `outputs`, receives `weights[i]` times row `sources[i]`."""

    sources: Tensor
    targets: Tensor
    weights: Tensor
    outputs: int


class Norm(NamedTuple):
    """Batch normalisation. With a momentum it uses the batch's statistics and updates the running ones."""

    weight: Tensor
    bias: Tensor
    running_mean: Tensor
    running_var: Tensor
    momentum: float | None


class ReferenceEngine:
    """A `Mapper` plus the differentiable operations on its maps. Faster engines override parts of it."""

    def voxelize(self, positions: Tensor, batch: Tensor, stride: int = 1) -> tuple[Any, Any]:
        return _distinct(pack(batch.long(), *positions.floor().long().T), stride)

    def coarsen(self, grid: Any) -> tuple[Any, Any]:
        return _distinct(grid.keys, 2 * grid.stride)

    def kernel_map(self, source: Any, target: Any, size: int, transposed: bool = False) -> Any:
        steps = kernel_steps(size, -target.stride if transposed else source.stride)
        wanted = target.keys[:, None] + target.keys.new_tensor(steps)
        rows = torch.searchsorted(source.keys, wanted)
        found = functional.pad(source.keys, (0, 1), value=-1)[rows] == wanted
        return Table(torch.where(found, rows, -1), len(source.keys))

    def pooling(self, rows: Any, count: int) -> Any:
        shares = 1 / torch.bincount(rows)[rows]
        return Weights(torch.arange(len(rows), device=rows.device), rows, shares, count)

    def interpolation(self, grid: Any, cells: Any, rows: Any, positions: Tensor, normalise: bool) -> Any:
        corners = ReferenceEngine.kernel_map(self, grid, cells, 2).rows[rows]
        scaled = positions / grid.stride
        inside = (scaled - scaled.floor())[:, None]
        upper = torch.tensor(list(product((False, True), repeat=3)), device=rows.device)
        weights = torch.where(upper, inside, 1 - inside).prod(2) * (corners >= 0)
        if normalise:
            weights = weights / (weights.sum(1, keepdim=True) + 1e-8)
        points, corner = weights.nonzero(as_tuple=True)
        return Weights(corners[points, corner], points, weights[points, corner], len(rows))

    def convolve(self, features: Sequence[Tensor], kernel: Tensor, kernel_map: Any) -> Tensor:
        """Convolve the joined channels of `features` with an offsets x in x out kernel."""
        joined = torch.cat(list(features), 1)
        result = joined.new_zeros(len(kernel_map.rows), kernel.shape[2])
        for sources, matrix in zip(kernel_map.rows.T, kernel, strict=True):
            (targets,) = (sources >= 0).nonzero(as_tuple=True)
            result.index_add_(0, targets, joined[sources[targets]] @ matrix)
        return result

    def linear(self, features: Sequence[Tensor], kernel: Tensor) -> Tensor:
        """`convolve` for a kernel of one offset, which needs no map."""
        return torch.cat(list(features), 1) @ kernel[0]

    def blend(self, features: Tensor, blend: Any) -> Tensor:
        shares = features[blend.sources] * blend.weights[:, None]
        return features.new_zeros(blend.outputs, features.shape[1]).index_add(0, blend.targets, shares)

    def group_max(self, features: Tensor, index: Tensor, count: int) -> Tensor:
        """Each channel's maximum over the rows that share an index; 0 for an index that none has."""
        lowest = features.new_full((count, features.shape[1]), -torch.inf)
        maxima = lowest.scatter_reduce(0, index.long()[:, None].expand_as(features), features, "amax")
        return maxima.masked_fill(torch.bincount(index, minlength=count)[:, None] == 0, 0)

    def normalise(self, features: Tensor, norm: Norm, relu: bool, residual: Tensor | None = None) -> Tensor:
        """Batch normalisation, then the residual, then ReLU."""
        statistics = norm.running_mean, norm.running_var
        training = norm.momentum is not None
        result = functional.batch_norm(
            features, *statistics, norm.weight, norm.bias, training, norm.momentum or 0.0, NORM_EPSILON
        )
        if residual is not None:
            result = result + residual
        return result.relu() if relu else result


def _distinct(keys: Tensor, stride: int) -> tuple[Grid, Tensor]:
    distinct, rows = torch.unique(keys & stride_mask(stride), return_inverse=True)
    return Grid(distinct, stride), rows
