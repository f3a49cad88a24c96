"""Neighbour maps: for each block of target voxels and each kernel offset, a list of pairs of rows."""

from functools import cache
from typing import NamedTuple

import numpy as np

from spvnas_pipeline.sparse.cpu.host.runtime import Array, Threads, claim, empty, jobs_from, kernel, unsigned
from spvnas_pipeline.sparse.cpu.host.vectors import KEYS_AT_ONCE, count_below

BLOCK = 504
"""Target rows that a thread takes at a time: whole tiles, with sums that stay in the level 2 cache."""
ROW_MASK = (1 << 32) - 1


class Pairs(NamedTuple):
    rows: Array
    """The source row in the low 32 bits of each entry, and the target row in the high ones."""
    spans: Array
    """Blocks x offsets x 2: where in `rows` each list begins and ends."""
    targets: int

    @property
    def total(self) -> int:
        return int(np.diff(self.spans).sum())


def block_count(rows: int) -> int:
    return -(-rows // BLOCK)


def identity_pairs(count: int) -> Pairs:
    spans = np.arange(0, count, BLOCK)[:, None, None] + np.array([0, BLOCK])
    return Pairs(_diagonal(count.bit_length()), np.minimum(spans, count), count)


@cache
def _diagonal(bits: int) -> Array:
    """The pairs (i, i) for every i of that many bits, each as i + (i << 32)."""
    return np.arange(1 << bits, dtype=np.int64) * (ROW_MASK + 2)


def find_pairs(threads: Threads, source: Array, target: Array, steps: list[int], run_length: int) -> Pairs:
    """Pair keys where source = target + step. The steps come in runs along z, all rising or all falling."""
    is_falling = steps[0] > steps[-1]
    runs = np.array(steps[::-1] if is_falling else steps, np.int64).reshape(-1, run_length)
    # Keys above all others end the source, so that a search can read a whole vector anywhere.
    padded = empty((len(source) + KEYS_AT_ONCE,), np.int64)
    padded[: len(source)], padded[len(source) :] = source, np.iinfo(np.int64).max
    blocks = block_count(len(target))
    rows, spans = empty((len(target) * len(steps),), np.int64), np.empty((blocks, len(steps), 2), np.int64)
    cursors = empty((threads.count, BLOCK + 1, len(runs)), np.int64)
    hits = empty((threads.count, BLOCK * len(steps)), np.int64)
    threads.run(_merge, blocks, padded, target, runs, cursors, hits, np.zeros(1, np.int64), rows, spans)
    return Pairs(rows, spans[:, ::-1].copy() if is_falling else spans, len(target))


@kernel
def _merge(
    queue: Array,
    thread: int,
    source: Array,
    target: Array,
    runs: Array,
    all_cursors: Array,
    all_hits: Array,
    used: Array,
    rows: Array,
    spans: Array,
) -> None:
    """Merge the sorted source keys with the sorted target keys, once a run. It never branches on a hit."""
    cursors, hits = all_cursors[thread], all_hits[thread]
    for block in jobs_from(queue):
        first = block * BLOCK
        count = min(BLOCK, len(target) - first)
        # Row r + 1 of `cursors` is where each run begins for target r. The CPU overlaps the runs' searches.
        for run in range(len(runs)):
            low, high = 0, len(source) - KEYS_AT_ONCE
            while low < high:
                middle = (low + high) >> 1
                is_below = source[middle] < target[first] + runs[run, 0]
                low, high = (middle + 1, high) if is_below else (low, middle)
            cursors[0, run] = low
        for row in range(count):
            key = target[unsigned(first + row)]
            for run in range(len(runs)):
                position, passed = cursors[row, run], KEYS_AT_ONCE
                while passed == KEYS_AT_ONCE:
                    passed = count_below(source, position, key + runs[run, 0])
                    position += passed
                cursors[unsigned(row + 1), run] = position

        length = 0
        for run in range(len(runs)):
            for z in range(runs.shape[1]):
                offset, step = run * runs.shape[1] + z, runs[run, z]
                spans[block, offset, 0] = length
                for row in range(count):
                    position = cursors[unsigned(row + 1), run]
                    hit = source[unsigned(position)] == target[unsigned(first + row)] + step
                    hits[unsigned(length)] = position + ((first + row) << 32)
                    cursors[unsigned(row + 1), run] = position + hit
                    length += hit
                spans[block, offset, 1] = length

        start = claim(used, length)
        for entry in range(length):
            rows[unsigned(start + entry)] = hits[entry]
        for offset in range(runs.size):
            spans[block, offset, 0] += start
            spans[block, offset, 1] += start
