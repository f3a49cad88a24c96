"""Blends: each output row is a weighted sum of input rows. Mean pooling and devoxelisation are two."""

from typing import NamedTuple

import numpy as np

from spvnas_pipeline.sparse.cpu.host.processor import LANES
from spvnas_pipeline.sparse.cpu.host.runtime import Array, Threads, empty, jobs_from, kernel, unsigned, zeros
from spvnas_pipeline.sparse.cpu.host.vectors import load, maximum, store
from spvnas_pipeline.sparse.cpu.maps import BLOCK, ROW_MASK, Pairs, block_count

CORNERS = 8


class Blend(NamedTuple):
    """`Pairs` with one list for each block, and a weight for each pair."""

    rows: Array
    spans: Array
    weights: Array
    targets: int


def _empty_blend(targets: int, entries: int) -> Blend:
    spans = np.zeros((block_count(targets), 2), np.int64)
    return Blend(empty((entries,), np.int64), spans, empty((entries,), np.float32), targets)


def mean_blend(groups: Array, count: int) -> Blend:
    blend = _empty_blend(count, len(groups))
    _mean_weights(groups, zeros((count,), np.int32), *blend[:3])
    return blend


def trilinear_blend(
    threads: Threads, corners: Pairs, cells: Array, positions: Array, stride: int, normalise: bool
) -> Blend:
    """`corners` pairs voxels with the cells whose corners they are, and `cells` has each position's cell."""
    table = empty((corners.targets, CORNERS), np.int32)
    table.fill(-1)
    _corner_table(corners.rows, corners.spans, table)
    blend = _empty_blend(len(cells), CORNERS * len(cells))
    scale = np.float32(1 / stride)
    threads.run(_trilinear_weights, len(blend.spans), table, cells, positions, scale, normalise, *blend[:3])
    return blend


def group_maxima(threads: Threads, features: Array, groups: Blend) -> Array:
    """Each channel's maximum over the rows that a blend would sum; 0 where there are none."""
    maxima, seen = zeros((groups.targets, features.shape[1]), np.float32), zeros((groups.targets,), bool)
    threads.run(_maxima, len(groups.spans), features, groups.rows, groups.spans, seen, maxima)
    return maxima


@kernel
def _mean_weights(groups: Array, counts: Array, rows: Array, spans: Array, weights: Array) -> None:
    for point in range(len(groups)):
        counts[unsigned(groups[point])] += 1
    start = 0
    for block in range(len(spans)):
        spans[block, 0] = spans[block, 1] = start
        for group in range(block * BLOCK, min((block + 1) * BLOCK, len(counts))):
            start += counts[unsigned(group)]
    for point in range(len(groups)):
        block_index = unsigned(groups[point]) // unsigned(BLOCK)
        entry = unsigned(spans[block_index, 1])
        rows[entry] = point + (np.int64(groups[point]) << 32)
        weights[entry] = np.float32(1) / np.float32(counts[unsigned(groups[point])])
        spans[block_index, 1] += 1


@kernel
def _corner_table(pairs: Array, spans: Array, table: Array) -> None:
    for block in range(len(spans)):
        for corner in range(CORNERS):
            for i in range(spans[block, corner, 0], spans[block, corner, 1]):
                table[pairs[i] >> 32, corner] = pairs[i] & ROW_MASK


@kernel
def _trilinear_weights(
    queue: Array,
    thread: int,
    table: Array,
    cells: Array,
    positions: Array,
    per_stride: np.float32,
    normalise: bool,
    rows: Array,
    spans: Array,
    weights: Array,
) -> None:
    one = np.float32(1)
    for block in jobs_from(queue):
        spans[block, 0] = end = block * BLOCK * CORNERS
        for index in range(block * BLOCK, min((block + 1) * BLOCK, len(cells))):
            point = unsigned(index)
            x, y, z = positions[point, 0], positions[point, 1], positions[point, 2]
            x, y, z = x * per_stride, y * per_stride, z * per_stride
            x, y, z = x - np.floor(x), y - np.floor(y), z - np.floor(z)
            cell, total = unsigned(cells[point]), np.float32(1e-8)
            for corner in range(CORNERS):
                total += _corner_weight(corner, x, y, z) * np.float32(table[cell, corner] >= 0)
            gain = one / total if normalise else one
            for corner in range(CORNERS):
                weight, source = _corner_weight(corner, x, y, z), table[cell, corner]
                rows[unsigned(end)], weights[unsigned(end)] = source + (index << 32), weight * gain
                end += (weight > 0) & (source >= 0)
        spans[block, 1] = end


@kernel
def _corner_weight(corner: int, x: np.float32, y: np.float32, z: np.float32) -> np.float32:
    one = np.float32(1)
    return (x if corner & 4 else one - x) * (y if corner & 2 else one - y) * (z if corner & 1 else one - z)


@kernel
def _maxima(
    queue: Array, thread: int, features: Array, rows: Array, spans: Array, seen: Array, maxima: Array
) -> None:
    for block in jobs_from(queue):
        for entry in range(spans[block, 0], spans[block, 1]):
            source, target = rows[entry] & ROW_MASK, rows[entry] >> 32
            earlier, row = (maxima, target) if seen[target] else (features, source)
            for column in range(0, features.shape[1], LANES):
                larger = maximum(load(features, source, column), load(earlier, row, column))
                store(maxima, target, column, larger)
            seen[target] = True
