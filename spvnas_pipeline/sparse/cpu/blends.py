"""Blends: each output row is a weighted sum of input rows. Mean pooling and devoxelisation are two."""

from typing import NamedTuple

import numpy as np

from spvnas_pipeline.sparse.cpu.grids import unsigned
from spvnas_pipeline.sparse.cpu.maps import BLOCK, ROW_MASK, Pairs, block_count
from spvnas_pipeline.sparse.cpu.runtime import Workers, empty, jobs_from, kernel, zeros
from spvnas_pipeline.sparse.cpu.target import LANES
from spvnas_pipeline.sparse.cpu.vectors import load, maximum, splat, store

CORNERS = 8


class Blend(NamedTuple):
    spans: np.ndarray
    """For each output row, where its entries begin and end."""
    sources: np.ndarray
    weights: np.ndarray


def _blank(outputs: int, entries: int) -> Blend:
    return Blend(zeros((outputs, 2), np.int32), empty((entries,), np.int32), empty((entries,), np.float32))


def mean_blend(rows: np.ndarray, count: int) -> Blend:
    blend = _blank(count, len(rows))
    _group(rows, *blend)
    return blend


def trilinear_blend(
    workers: Workers, corners: Pairs, rows: np.ndarray, positions: np.ndarray, stride: int, normalise: bool
) -> Blend:
    """`corners` pairs voxels with the cells whose corners they are, and `rows` gives each position's cell."""
    table = empty((corners.targets, CORNERS), np.int32)
    table.fill(-1)
    _tabulate(corners.rows, corners.starts, table)
    blend = _blank(len(rows), CORNERS * len(rows))
    workers.run(
        _weigh, block_count(len(rows)), table, rows, positions, np.float32(1 / stride), normalise, *blend
    )
    return blend


def group_maxima(workers: Workers, features: np.ndarray, groups: Blend) -> np.ndarray:
    """Each channel's maximum over the rows that a blend would sum; 0 where there are none."""
    maxima = empty((len(groups.spans), features.shape[1]), np.float32)
    workers.run(_maxima, block_count(len(maxima)), features, groups.spans, groups.sources, maxima)
    return maxima


@kernel
def _maxima(
    queue: np.ndarray,
    worker: int,
    features: np.ndarray,
    spans: np.ndarray,
    sources: np.ndarray,
    maxima: np.ndarray,
) -> None:
    for block in jobs_from(queue):
        for row in range(block * BLOCK, min((block + 1) * BLOCK, len(spans))):
            begin, end = spans[row, 0], spans[row, 1]
            for column in range(0, features.shape[1], LANES):
                best = splat(-np.inf if begin < end else 0)
                for entry in range(begin, end):
                    best = maximum(load(features, sources[unsigned(entry)], column), best)
                store(maxima, row, column, best)


@kernel
def _group(rows: np.ndarray, spans: np.ndarray, sources: np.ndarray, weights: np.ndarray) -> None:
    for point in range(len(rows)):
        spans[unsigned(rows[point]), 1] += 1
    start = 0
    for row in range(len(spans)):
        members = spans[row, 1]
        spans[row, 0] = spans[row, 1] = start
        for entry in range(start, start + members):
            weights[unsigned(entry)] = np.float32(1) / np.float32(members)
        start += members
    for point in range(len(rows)):
        row = unsigned(rows[point])
        sources[unsigned(spans[row, 1])] = point
        spans[row, 1] += 1


@kernel
def _tabulate(pairs: np.ndarray, starts: np.ndarray, table: np.ndarray) -> None:
    for block in range(len(starts)):
        for corner in range(CORNERS):
            for i in range(starts[block, corner], starts[block, corner + 1]):
                table[pairs[i] >> 32, corner] = pairs[i] & ROW_MASK


@kernel
def _weigh(
    queue: np.ndarray,
    worker: int,
    table: np.ndarray,
    rows: np.ndarray,
    positions: np.ndarray,
    per_stride: np.float32,
    normalise: bool,
    spans: np.ndarray,
    sources: np.ndarray,
    weights: np.ndarray,
) -> None:
    one = np.float32(1)
    for block in jobs_from(queue):
        end = block * BLOCK * CORNERS
        for index in range(block * BLOCK, min((block + 1) * BLOCK, len(rows))):
            point = unsigned(index)
            x, y, z = positions[point, 0], positions[point, 1], positions[point, 2]
            x, y, z = x * per_stride, y * per_stride, z * per_stride
            x, y, z = x - np.floor(x), y - np.floor(y), z - np.floor(z)
            cell, begin, total = unsigned(rows[point]), end, np.float32(1e-8)
            for corner in range(CORNERS):
                weight = (x if corner & 4 else one - x) * (y if corner & 2 else one - y)
                weight *= (z if corner & 1 else one - z) * np.float32(table[cell, corner] >= 0)
                sources[unsigned(end)], weights[unsigned(end)] = table[cell, corner], weight
                end += weight > 0
                total += weight
            spans[point, 0], spans[point, 1] = begin, end
            if normalise:
                for entry in range(begin, end):
                    weights[unsigned(entry)] /= total
