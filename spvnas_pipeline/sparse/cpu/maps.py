"""Neighbour maps: for each block of target voxels and each kernel offset, a list of pairs of rows."""

from typing import NamedTuple

import numpy as np

from spvnas_pipeline.sparse.cpu.grids import unsigned
from spvnas_pipeline.sparse.cpu.runtime import Workers, claim, empty, jobs_from, kernel
from spvnas_pipeline.sparse.cpu.vectors import KEYS_AT_ONCE, count_below

BLOCK = 504
"""Target rows that a thread takes at a time: whole tiles, with sums that stay in the level 2 cache."""
ROW_MASK = (1 << 32) - 1


class Pairs(NamedTuple):
    rows: np.ndarray
    """The source row in the low 32 bits of each entry, and the target row in the high ones."""
    starts: np.ndarray
    """Blocks x (offsets + 1): where in `rows` each list begins, and where the block's last one ends."""
    targets: int

    @property
    def total(self) -> int:
        return int((self.starts[:, -1] - self.starts[:, 0]).sum())


def block_count(rows: int) -> int:
    return -(-rows // BLOCK)


def identity_pairs(count: int) -> Pairs:
    rows = np.arange(0, count * (ROW_MASK + 2), ROW_MASK + 2, dtype=np.int64)
    starts = np.arange(0, count, BLOCK)[:, None] + np.array([0, BLOCK])
    return Pairs(rows, np.minimum(starts, count), count)


def find_pairs(
    workers: Workers, source: np.ndarray, target: np.ndarray, steps: list[int], size: int
) -> Pairs:
    """Pair keys where source = target + step. Each `size` steps form a run along z, rising or falling."""
    runs = np.array(steps, np.int64).reshape(-1, size)
    offsets = np.argsort(runs, 1) + np.arange(0, len(steps), size)[:, None]
    fenced = empty((len(source) + KEYS_AT_ONCE,), np.int64)
    fenced[: len(source)], fenced[len(source) :] = source, np.iinfo(np.int64).max
    blocks = block_count(len(target))
    rows, starts = empty((len(target) * len(steps),), np.int64), np.empty((blocks, len(steps) + 1), np.int64)
    # Each worker's lists end with their length, and a further list holds its positions in `source`.
    lists = empty((workers.threads, len(steps) + 1, max(BLOCK + 16, len(runs))), np.int64)
    used = np.zeros(1, np.int64)
    workers.run(_merge, blocks, fenced, target, np.sort(runs, 1), offsets, lists, used, rows, starts)
    return Pairs(rows, starts, len(target))


@kernel
def _merge(
    queue: np.ndarray,
    worker: int,
    source: np.ndarray,
    target: np.ndarray,
    runs: np.ndarray,
    offsets: np.ndarray,
    all_lists: np.ndarray,
    used: np.ndarray,
    rows: np.ndarray,
    starts: np.ndarray,
) -> None:
    """Walk the sorted source keys once per run, beside the sorted target keys. Hits cost no branch."""
    lists = all_lists[worker]
    volume = runs.size
    for block in jobs_from(queue):
        first = block * BLOCK
        for offset in range(volume):
            lists[offset, BLOCK] = 0
        for run in range(len(runs)):
            low, high = 0, len(source) - KEYS_AT_ONCE
            while low < high:
                middle = (low + high) >> 1
                if source[middle] < target[first] + runs[run, 0]:
                    low = middle + 1
                else:
                    high = middle
            lists[volume, run] = low

        for row in range(first, min(first + BLOCK, len(target))):
            key = target[unsigned(row)]
            for run in range(len(runs)):
                position, passed = lists[unsigned(volume), run], KEYS_AT_ONCE
                while passed == KEYS_AT_ONCE:
                    passed = count_below(source, position, key + runs[run, 0])
                    position += passed
                lists[unsigned(volume), run] = position
                for z in range(runs.shape[1]):
                    which = unsigned(offsets[run, z])
                    length = lists[which, BLOCK]
                    hit = source[unsigned(position)] == key + runs[run, z]
                    lists[which, unsigned(length)] = position + (row << 32)
                    lists[which, BLOCK] = length + hit
                    position += hit

        total = 0
        for offset in range(volume):
            total += lists[offset, BLOCK]
        start = claim(used, total)
        for offset in range(volume):
            starts[block, offset] = start
            for i in range(lists[offset, BLOCK]):
                rows[unsigned(start + i)] = lists[offset, i]
            start += lists[offset, BLOCK]
        starts[block, volume] = start
