"""One fused layer: convolutions, bias, a residual or a blend, ReLU and rounding, block by block."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spvnas_pipeline.sparse.cpu.blends import Blend
from spvnas_pipeline.sparse.cpu.host.packing import Packed, panel_edges
from spvnas_pipeline.sparse.cpu.host.processor import FORMATS, LANES, PRECISION_OF, padded
from spvnas_pipeline.sparse.cpu.host.runtime import Array, Threads, empty, jobs_from, kernel, unsigned
from spvnas_pipeline.sparse.cpu.host.tiles import multiply
from spvnas_pipeline.sparse.cpu.host.vectors import fma, largest, load, maximum, splat, store, times
from spvnas_pipeline.sparse.cpu.maps import BLOCK, ROW_MASK, Pairs, block_count

MAX_TERMS = 3
"""A residual block's last convolution, plus its shortcut from two concatenated inputs."""
UNSCALED = np.empty(0, np.float32)
_FLOORS = {True: np.float32(0), False: np.float32(-np.inf)}  # max(x, floor), with and without ReLU
_NO_BLEND = Blend(np.empty(0, np.int64), np.empty((0, 2), np.int64), UNSCALED, 0)
_NO_WEIGHTS = Packed(np.empty((0, 0), np.int32), np.empty((0, 0), np.float32), 0)
_NO_PAIRS = Pairs(np.empty(0, np.int64), np.empty((0, 0, 2), np.int64), 0)


class Activations(NamedTuple):
    """Features with padded channels. In an integer format each row has a scale, and none is negative."""

    values: Array
    scales: Array = UNSCALED


Term = tuple[Activations, Packed, Pairs]
"""One convolution: its input, its kernel and its neighbour map."""


def padded_copy(features: Array) -> Array:
    count, channels = features.shape
    array = empty((count, padded(channels)), np.float32)
    array[:, :channels], array[:, channels:] = features, 0
    return array


def apply_blend(threads: Threads, rows: Activations, blend: Blend) -> Activations:
    bias, precision = np.zeros(rows.values.shape[1], np.float32), PRECISION_OF[rows.values.dtype.name]
    return run_layer(threads, bias, addend=rows, blend=blend, precision=precision)


def run_layer(
    threads: Threads,
    bias: Array,
    terms: Sequence[Term] = (),
    *,
    relu_before: bool = False,
    relu: bool = False,
    addend: Activations | None = None,
    blend: Blend | None = None,
    precision: str = "fp32",
) -> Activations:
    """relu(relu_before(bias + the sum of `terms`) + blend(addend))"""
    form, width, count = FORMATS[precision], len(bias), (blend or terms[0][2]).targets
    scales = empty((count,), np.float32) if form.activation_limit else UNSCALED
    result = Activations(empty((count, width), form.activation), scales)
    # Absent operands are passed as empty ones of the same type, so that one compiled kernel serves all.
    if addend is None:
        addend = Activations(terms[0][0].values[:0])
    flat = [(*rows, *packed, pairs.rows, pairs.spans) for rows, packed, pairs in terms]
    flat += [(*addend, *_NO_WEIGHTS, *_NO_PAIRS[:2])] * (MAX_TERMS - len(flat))
    threads.run(
        _layer,
        block_count(count),
        empty((threads.count, BLOCK, width), np.float32),
        bias[None],
        tuple(flat),
        panel_edges(width),
        _FLOORS[relu_before],
        (*addend, *(blend or _NO_BLEND)[:3]),
        _FLOORS[relu],
        np.float32(form.activation_limit),
        *result,
    )
    return result


@kernel
def _layer(
    queue: Array,
    thread: int,
    all_sums: Array,
    bias: Array,
    terms: tuple,
    edges: Array,
    early_floor: np.float32,
    addition: tuple,
    floor: np.float32,
    limit: np.float32,
    values: Array,
    scales: Array,
) -> None:
    sums = all_sums[thread]
    for block in jobs_from(queue):
        count = min(BLOCK, len(values) - block * BLOCK)
        for column in range(0, sums.shape[1], LANES):
            vector = load(bias, 0, column)
            for row in range(count):
                store(sums, row, column, vector)
        for term in range(MAX_TERMS):
            _convolve(sums, block, edges, terms[term])
        _add(sums, block, count, early_floor, addition)
        _store(sums, block * BLOCK, count, floor, limit, values, scales)


@kernel
def _convolve(sums: Array, block: int, edges: Array, term: tuple) -> None:
    inputs, input_scales, words, word_scales, depth, pairs, spans = term
    width, offsets = sums.shape[1], len(words)
    for index in range(offsets):
        # The centre comes first: it reads the inputs in order, which brings them into the cache fastest.
        offset = (index + offsets // 2) % offsets
        for panel in range(len(edges) - 1):
            left = edges[panel]
            operands = (
                (sums, left - block * BLOCK * width),
                width,
                (inputs, 0),
                inputs.strides[0] >> 2,
                (input_scales, 0),
                (words, (offset * width + left) * depth),
                (word_scales, offset * width + left),
                depth,
                (pairs, 0),
                spans[block, offset, 0],
                spans[block, offset, 1],
            )
            multiply((edges[panel + 1] - left) // LANES, operands)


@kernel
def _add(sums: Array, block: int, count: int, floor: np.float32, addition: tuple) -> None:
    addend, scales, pairs, spans, weights = addition
    first, width, one = block * BLOCK, sums.shape[1], np.float32(1)
    for row in range(count if floor == 0 else 0):  # ReLU before the addition, if asked for.
        for column in range(0, width, LANES):
            store(sums, row, column, maximum(load(sums, row, column), floor))
    if len(spans):
        for entry in range(spans[block, 0], spans[block, 1]):
            source, row = pairs[unsigned(entry)] & ROW_MASK, (pairs[unsigned(entry)] >> 32) - first
            weight = weights[unsigned(entry)] * (scales[source] if len(scales) else one)
            for column in range(0, width, LANES):
                store(sums, row, column, fma(load(addend, source, column), weight, load(sums, row, column)))
    elif len(addend):
        for row in range(count):
            source = first + row
            weight = scales[unsigned(source)] if len(scales) else one
            for column in range(0, width, LANES):
                store(sums, row, column, fma(load(addend, source, column), weight, load(sums, row, column)))


@kernel
def _store(
    sums: Array, first: int, count: int, floor: np.float32, limit: np.float32, values: Array, scales: Array
) -> None:
    """Store the sums. For an integer format, each row's largest becomes `limit`."""
    for row in range(count):
        gain = np.float32(1)
        if limit:
            peak = splat(1e-30)
            for column in range(0, sums.shape[1], LANES):
                peak = maximum(peak, load(sums, row, column))
            scales[unsigned(first + row)] = largest(peak) * (gain / limit)
            gain = limit / largest(peak)
        for column in range(0, sums.shape[1], LANES):
            store(values, first + row, column, times(maximum(load(sums, row, column), floor), gain))
