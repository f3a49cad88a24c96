"""Blends: each output row is a weighted sum of input rows. Mean pooling and devoxelisation are two."""

from typing import NamedTuple

import numpy as np

from spvnas_pipeline.sparse.cpu.grids import unsigned
from spvnas_pipeline.sparse.cpu.hardware.processor import LANES
from spvnas_pipeline.sparse.cpu.hardware.runtime import Workers, empty, jobs_from, kernel, zeros
from spvnas_pipeline.sparse.cpu.hardware.vectors import load, maximum, store
from spvnas_pipeline.sparse.cpu.maps import BLOCK, ROW_MASK, Pairs, block_count

CORNERS = 8


class Blend(NamedTuple):
    """`Pairs` with one list for each block, and a weight for each pair."""

    rows: np.ndarray
    spans: np.ndarray
    weights: np.ndarray
    targets: int


def _blank(targets: int, entries: int) -> Blend:
    spans = np.zeros((block_count(targets), 2), np.int64)
    return Blend(empty((entries,), np.int64), spans, empty((entries,), np.float32), targets)


def mean_blend(groups: np.ndarray, count: int) -> Blend:
    blend = _blank(count, len(groups))
    _group(groups, zeros((count,), np.int32), *blend[:3])
    return blend


def trilinear_blend(
    workers: Workers, corners: Pairs, cells: np.ndarray, positions: np.ndarray, stride: int, normalise: bool
) -> Blend:
    """`corners` pairs voxels with the cells whose corners they are, and `cells` has each position's cell."""
    table = empty((corners.targets, CORNERS), np.int32)
    table.fill(-1)
    _tabulate(corners.rows, corners.spans, table)
    blend = _blank(len(cells), CORNERS * len(cells))
    workers.run(
        _weigh, len(blend.spans), table, cells, positions, np.float32(1 / stride), normalise, *blend[:3]
    )
    return blend


def group_maxima(workers: Workers, features: np.ndarray, groups: Blend) -> np.ndarray:
    """Each channel's maximum over the rows that a blend would sum; 0 where there are none."""
    maxima = zeros((groups.targets, features.shape[1]), np.float32)
    workers.run(
        _maxima, len(groups.spans), features, groups.rows, groups.spans, zeros((len(maxima),), bool), maxima
    )
    return maxima


@kernel
def _group(
    groups: np.ndarray, members: np.ndarray, rows: np.ndarray, spans: np.ndarray, weights: np.ndarray
) -> None:
    for point in range(len(groups)):
        members[unsigned(groups[point])] += 1
    start = 0
    for block in range(len(spans)):
        spans[block, 0] = spans[block, 1] = start
        for group in range(block * BLOCK, min((block + 1) * BLOCK, len(members))):
            start += members[unsigned(group)]
    for point in range(len(groups)):
        home = unsigned(groups[point]) // unsigned(BLOCK)
        entry = unsigned(spans[home, 1])
        rows[entry] = point + (np.int64(groups[point]) << 32)
        weights[entry] = np.float32(1) / np.float32(members[unsigned(groups[point])])
        spans[home, 1] += 1


@kernel
def _tabulate(pairs: np.ndarray, spans: np.ndarray, table: np.ndarray) -> None:
    for block in range(len(spans)):
        for corner in range(CORNERS):
            for i in range(spans[block, corner, 0], spans[block, corner, 1]):
                table[pairs[i] >> 32, corner] = pairs[i] & ROW_MASK


@kernel
def _weigh(
    queue: np.ndarray,
    worker: int,
    table: np.ndarray,
    cells: np.ndarray,
    positions: np.ndarray,
    per_stride: np.float32,
    normalise: bool,
    rows: np.ndarray,
    spans: np.ndarray,
    weights: np.ndarray,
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
    queue: np.ndarray,
    worker: int,
    features: np.ndarray,
    rows: np.ndarray,
    spans: np.ndarray,
    seen: np.ndarray,
    maxima: np.ndarray,
) -> None:
    for block in jobs_from(queue):
        for entry in range(spans[block, 0], spans[block, 1]):
            source, target = rows[entry] & ROW_MASK, rows[entry] >> 32
            earlier, row = (maxima, target) if seen[target] else (features, source)
            for column in range(0, features.shape[1], LANES):
                store(
                    maxima,
                    target,
                    column,
                    maximum(load(features, source, column), load(earlier, row, column)),
                )
            seen[target] = True
