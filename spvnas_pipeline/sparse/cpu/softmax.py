"""From logits to the winning class and its probability."""

import numpy as np

from spvnas_pipeline.sparse.cpu.host.runtime import Array, Threads, empty, jobs_from, kernel, unsigned
from spvnas_pipeline.sparse.cpu.maps import BLOCK, block_count

SQUARINGS = 10
"""exp(x) is taken as (1 + y + y*y/2)**1024 with y = x / 1024, which vectorises and is good to 1e-4."""
LOWEST_EXPONENT = np.float32(-30)


def top_class(threads: Threads, logits: Array, labels: Array, rows: Array) -> tuple[Array, Array]:
    """The label of the largest logit in each of `rows`, and its softmax. Row -1 gives zeros."""
    winners, confidence = empty((len(logits),), np.int32), empty((len(logits),), np.float32)
    scratch = empty((threads.count, len(labels) + 1, BLOCK), np.float32)
    threads.run(
        _top_class, block_count(len(logits)), np.ascontiguousarray(logits), scratch, winners, confidence
    )
    results = np.zeros(len(rows), np.uint32), np.zeros(len(rows), np.float32)
    _gather(rows, labels, winners, confidence, results)
    return results


@kernel
def _gather(rows: Array, labels: Array, winners: Array, confidence: Array, results: tuple) -> None:
    for point in range(len(rows)):
        if rows[point] >= 0:
            results[0][point], results[1][point] = labels[winners[rows[point]]], confidence[rows[point]]


@kernel
def _top_class(
    queue: Array, thread: int, logits: Array, scratch: Array, winners: Array, confidence: Array
) -> None:
    """Each block is transposed first, so that the loops run across points."""
    classes, one = scratch.shape[1] - 1, np.float32(1)
    by_class, best = scratch[thread], scratch[thread, classes]
    for block in jobs_from(queue):
        first = block * BLOCK
        count = min(BLOCK, len(logits) - first)
        winner, total = winners[first:], confidence[first:]
        for row in range(count):
            best[row], winner[row], total[row] = -np.inf, 0, 0
            for index in range(classes):
                by_class[index, row] = logits[unsigned(first + row), index]
        for index in range(classes):
            for row in range(count):
                wins = by_class[index, row] > best[row]
                best[row] = by_class[index, row] if wins else best[row]
                winner[row] = np.int32(index) if wins else winner[row]
        for index in range(classes):
            for row in range(count):
                x = by_class[index, row] - best[row]
                y = (x if x > LOWEST_EXPONENT else LOWEST_EXPONENT) * np.float32(2.0**-SQUARINGS)
                y = one + y + np.float32(0.5) * y * y
                for _ in range(SQUARINGS):
                    y *= y
                total[row] += y
        for row in range(count):
            total[row] = one / total[row]
