"""Kernels that only training needs: weight gradients, transposed blends and batch normalisation.

Sums over rows are split into one fixed part per thread, so that a run can be repeated bit for bit.
"""

import numpy as np

from spvnas_pipeline.sparse.cpu.blends import Blend
from spvnas_pipeline.sparse.cpu.host.packing import panel_edges
from spvnas_pipeline.sparse.cpu.host.processor import LANES
from spvnas_pipeline.sparse.cpu.host.runtime import Array, Threads, empty, jobs_from, kernel, zeros
from spvnas_pipeline.sparse.cpu.host.tiles import outer_products
from spvnas_pipeline.sparse.cpu.host.vectors import add, fma, load, maximum, splat, store, times, where_above
from spvnas_pipeline.sparse.cpu.maps import BLOCK, ROW_MASK, Pairs, block_count

PAIRS_AT_ONCE = 64
"""The rows of this many pairs stay in the level 1 cache while every tile of a weight gradient reads them."""
ROWS_AT_ONCE = 56
Gate = tuple[Array, Array, np.float32]
"""(gradients, outputs, floor): ReLU lets a gradient through where its output is above the floor."""
NO_ROWS = np.empty((0, 0), np.float32)
_NO_GATE = NO_ROWS, NO_ROWS, np.float32(0)


def kernel_gradient(threads: Threads, inputs: Array, channels: int, gradients: Array, pairs: Pairs) -> Array:
    """Offsets x padded in x padded out, of which the first `channels` inputs are computed."""
    width, edges = gradients.shape[1], panel_edges(gradients.shape[1])
    parts = zeros((threads.count, pairs.spans.shape[1], inputs.shape[1], width), np.float32)
    threads.run(_kernel_gradient, len(parts), inputs, channels, gradients, *pairs[:2], edges, parts)
    return parts.sum(0)


def blend_gradient(gradients: Array, blend: Blend, count: int) -> Array:
    result = zeros((count, gradients.shape[1]), np.float32)
    _blend_gradient(gradients, *blend[:3], result)
    return result


def moments(threads: Threads, x: Array, centre: Array, gate: Gate = _NO_GATE) -> Array:
    """Per channel, float64 sums of g and g * (x - centre). g is the gated gradient, or else x - centre."""
    parts = zeros((block_count(len(x)), 2, x.shape[1]), np.float32)
    threads.run(_moments, len(parts), x, -centre[None], gate, parts)
    return parts.sum(0, np.float64)


def affine(threads: Threads, x: Array, factors: Array, residual: Array, floor: float) -> Array:
    """max(x * factors[0] + factors[1] + residual, floor)"""
    result = empty(x.shape, np.float32)
    threads.run(_affine, block_count(len(x)), x, factors, residual, np.float32(floor), result)
    return result


def affine_gradient(
    threads: Threads, x: Array, factors: Array, gate: Gate, has_residual: bool
) -> tuple[Array, Array]:
    """g * factors[0] + x * factors[1] + factors[2], and for a residual g itself: the gated gradients."""
    result = empty(x.shape, np.float32)
    gated = empty(x.shape, np.float32) if has_residual else NO_ROWS
    threads.run(_affine_gradient, block_count(len(x)), x, factors, gate, result, gated)
    return result, gated


@kernel
def _kernel_gradient(
    queue: Array,
    thread: int,
    inputs: Array,
    channels: int,
    gradients: Array,
    pairs: Array,
    spans: Array,
    edges: Array,
    parts: Array,
) -> None:
    _, offsets, depth, width = parts.shape
    for part in jobs_from(queue):
        for block in range(part, len(spans), len(parts)):
            for offset in range(offsets):
                end = spans[block, offset, 1]
                for begin in range(spans[block, offset, 0], end, PAIRS_AT_ONCE):
                    for panel in range(len(edges) - 1):
                        left = edges[panel]
                        operands = (
                            (parts, (part * offsets + offset) * depth * width + left),
                            width,
                            (inputs, 0),
                            depth,
                            (gradients, left),
                            channels,
                            (pairs, 0),
                            begin,
                            min(begin + PAIRS_AT_ONCE, end),
                        )
                        outer_products((edges[panel + 1] - left) // LANES, operands)


@kernel
def _blend_gradient(gradients: Array, rows: Array, spans: Array, weights: Array, result: Array) -> None:
    for block in range(len(spans)):
        for entry in range(spans[block, 0], spans[block, 1]):
            source, target, weight = rows[entry] & ROW_MASK, rows[entry] >> 32, weights[entry]
            for column in range(0, result.shape[1], LANES):
                total = fma(load(gradients, target, column), weight, load(result, source, column))
                store(result, source, column, total)


@kernel
def _moments(queue: Array, thread: int, x: Array, shift: Array, gate: Gate, parts: Array) -> None:
    gradients, outputs, floor = gate
    for block in jobs_from(queue):
        sums = parts[block]
        for first in range(block * BLOCK, min((block + 1) * BLOCK, len(x)), ROWS_AT_ONCE):
            for column in range(0, x.shape[1], LANES):
                plain, weighted = splat(0), splat(0)
                for row in range(first, min(first + ROWS_AT_ONCE, len(x))):
                    g = centred = add(load(x, row, column), load(shift, 0, column))
                    if len(gradients):
                        g = where_above(load(outputs, row, column), floor, load(gradients, row, column))
                    plain, weighted = add(plain, g), fma(g, centred, weighted)
                store(sums, 0, column, add(load(sums, 0, column), plain))
                store(sums, 1, column, add(load(sums, 1, column), weighted))


@kernel
def _affine(
    queue: Array, thread: int, x: Array, factors: Array, residual: Array, floor: float, result: Array
) -> None:
    for block in jobs_from(queue):
        for row in range(block * BLOCK, min((block + 1) * BLOCK, len(x))):
            for column in range(0, x.shape[1], LANES):
                value = fma(load(x, row, column), load(factors, 0, column), load(factors, 1, column))
                if len(residual):
                    value = add(value, load(residual, row, column))
                store(result, row, column, maximum(value, floor))


@kernel
def _affine_gradient(
    queue: Array, thread: int, x: Array, factors: Array, gate: Gate, result: Array, gated: Array
) -> None:
    gradients, outputs, floor = gate
    for block in jobs_from(queue):
        for row in range(block * BLOCK, min((block + 1) * BLOCK, len(x))):
            for column in range(0, x.shape[1], LANES):
                g = where_above(load(outputs, row, column), floor, load(gradients, row, column))
                if len(gated):
                    store(gated, row, column, g)
                via_statistics = fma(load(x, row, column), load(factors, 1, column), load(factors, 2, column))
                store(result, row, column, add(times(g, load(factors, 0, column)), via_statistics))
