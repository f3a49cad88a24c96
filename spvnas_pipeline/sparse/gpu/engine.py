"""The GPU engine: PyTorch, with convolutions in Triton. Maps are built on the device, by sorting keys."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from triton import cdiv, next_power_of_2

from spvnas_pipeline.sparse.core.reference import Table, TorchEngine, TorchGrid, concatenate, neighbour_table
from spvnas_pipeline.sparse.gpu import kernels

TILE_ROWS = 64
ROWS_PER_PART, MAX_PARTS = 2048, 32
"""A kernel gradient has few tiles, so its rows are split as well, to occupy the whole GPU."""
MASK_BITS = 62


class SortedTable:
    """A kernel map sorted by neighbour mask, so that a tile can skip the offsets that all its rows lack."""

    def __init__(self, table: Table) -> None:
        self.table = table
        bits = torch.arange(table.rows.shape[1], device=table.rows.device) % MASK_BITS
        order = ((table.rows >= 0).long() << bits).sum(1).argsort(stable=True)
        self.neighbours = table.rows[order].T.int().contiguous()
        self.order = order.int()

    @cached_property
    def reversed(self) -> "SortedTable":
        """The map from targets back to sources, along which gradients flow."""
        rows = self.table.rows
        targets = torch.arange(len(rows), device=rows.device)[:, None].expand_as(rows)
        # Absent neighbours all land in an extra first row, which is dropped.
        back = rows.new_full((self.table.sources + 1, rows.shape[1]), -1).scatter_(0, rows + 1, targets)
        return SortedTable(Table(back[1:], len(rows)))


class TritonEngine(TorchEngine[SortedTable]):
    def kernel_map(self, source: TorchGrid, target: TorchGrid, size: int, transposed: bool) -> SortedTable:
        return SortedTable(neighbour_table(source, target, size, transposed))

    def convolve(self, features: Sequence[Tensor], kernel: Tensor, kernel_map: SortedTable) -> Tensor:
        joined = concatenate(features).float().contiguous()
        return _Convolution.apply(joined, kernel.float().contiguous(), kernel_map)


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, features: Tensor, kernel: Tensor, table: SortedTable) -> Tensor:
        ctx.save_for_backward(features, kernel)
        ctx.table = table
        return _convolve(features, kernel, table)

    @staticmethod
    def backward(ctx: Any, gradients: Tensor) -> tuple[Tensor | None, Tensor | None, None]:
        features, kernel = ctx.saved_tensors
        gradients, table = gradients.contiguous(), ctx.table
        for_features, for_kernel, _ = ctx.needs_input_grad
        return (
            _convolve(gradients, kernel.mT.contiguous(), table.reversed) if for_features else None,
            _kernel_gradient(features, gradients, table) if for_kernel else None,
            None,
        )


def tile(depth: int, width: int) -> dict[str, int]:
    """Tile sizes for a layer's input and output channels. Tensor cores take no side under 16."""
    return {
        "ROWS": TILE_ROWS,
        "DEPTH": min(max(next_power_of_2(depth), 16), 32),
        "WIDTH": min(max(next_power_of_2(width), 16), 64),
    }


def _convolve(features: Tensor, kernel: Tensor, table: SortedTable) -> Tensor:
    (offsets, depth, width), count = kernel.shape, len(table.order)
    result, sizes = features.new_empty(count, width), tile(depth, width)
    grid = cdiv(count, TILE_ROWS), cdiv(width, sizes["WIDTH"])
    with torch.cuda.device_of(features):
        kernels.convolve[grid](
            features, kernel, table.neighbours, table.order, result, count, offsets, depth, width, **sizes
        )
    return result


def _kernel_gradient(features: Tensor, gradients: Tensor, table: SortedTable) -> Tensor:
    (offsets, count), depth, width = table.neighbours.shape, features.shape[1], gradients.shape[1]
    parts = min(count // ROWS_PER_PART + 1, MAX_PARTS)
    result, sizes = features.new_empty(offsets, parts, depth, width), tile(depth, width)
    grid = offsets * parts, cdiv(depth, sizes["DEPTH"]), cdiv(width, sizes["WIDTH"])
    with torch.cuda.device_of(features):
        kernels.kernel_gradient[grid](
            features, gradients, table.neighbours, table.order, result, count, parts, depth, width, **sizes
        )
    return result.sum(1)
