"""Lengthwise edge pixels, joined from row to row into straight segments."""

from dataclasses import dataclass

import numpy as np

from crosswalk_tracker.camera.kernel import kernel

SEGMENT = np.dtype([(name, "f8") for name in ("u", "slope", "top", "bottom", "step")] + [("middle", "i8")])
"""The line u + slope * v between two rows. `step` is in grey levels, positive where the right side is brighter.
`middle` is where the segment's middle row appears in `Segments.order`."""
_EDGE = np.dtype(
    [
        ("u", "f4"),
        ("slope", "f4"),
        ("above", "i4"),
        ("owner", "i4"),
        ("row", "i2"),
        ("step", "i2"),
        ("run", "i2"),
    ],
    align=True,
)

MIN_ROWS = 4
MIN_STEP = 5
"""In sums of two pixels. Worn paint in shade is only a few grey levels above the road."""
NOISE_CAP = 14
"""Steps above this are objects; capping them leaves a row's mean step as a measure of its noise."""


@dataclass(frozen=True)
class Segments:
    """The segments of one pyramid level, in the coordinates of the finest."""

    lines: np.ndarray
    order: np.ndarray
    """(row, segment) of every edge pixel that joined a segment, in reading order."""


def find(grey: np.ndarray, span_u: int, span_v: int) -> Segments:
    """The segments of one of `Picture.levels`."""
    columns = grey.shape[1]
    edges = np.empty(grey.size // 2 + 1, _EDGE)
    count = _link(grey, np.zeros((3, columns), np.int16), np.zeros((4, columns + 16), np.int32), edges)
    lines, order = np.empty(count // MIN_ROWS + 1, SEGMENT), np.empty((count, 2), np.int32)
    line_count, order_count = _fit(edges, count, span_u, span_v, lines, order)
    return Segments(lines[:line_count], order[:order_count])


@kernel
def _link(grey: np.ndarray, scratch: np.ndarray, expected: np.ndarray, edges: np.ndarray) -> int:
    """Find each row's edges and link them to the row above. Edge 0 stands for "none".

    `expected` holds, by row parity and polarity, the edge whose line predicts each column.
    """
    rows, columns = grey.shape
    steps, sizes, peaks = scratch[0], scratch[1], scratch[2]
    count, row_start = 1, 1
    for v in range(rows):
        row, noise = grey[v], 0
        for u in range(columns - 4):
            step = np.int16(np.int16(row[u + 3]) + row[u + 4] - row[u] - row[u + 1])
            size = step if step > 0 else np.int16(-step)
            steps[u], sizes[u] = step, size
            noise += size if size < NOISE_CAP else NOISE_CAP
        floor = MIN_STEP - 1 + 3 * noise // (2 * columns)
        for u in range(columns - 6):
            size = sizes[u + 1]
            peaks[u] = (size > floor + (row[u + 3] >> 5)) & (size > sizes[u]) & (size >= sizes[u + 2])
        found = 0
        for u in range(columns - 6):  # Without a branch: where edges fall cannot be predicted.
            peak = peaks[u]
            peaks[np.uint32(found)] = u
            found += peak

        above_start, row_start = row_start, count
        for index in range(found):
            u = np.uint32(peaks[index])
            left, size, right = sizes[u], sizes[u + 1], sizes[u + 2]
            edge = edges[count]
            edge.u = u + 3 + 0.5 * (right - left) / (2 * size - left - right)
            edge.row, edge.step, edge.owner = v, steps[u + 1], 0
            edge.above, edge.run, edge.slope = 0, 1, 0.0
            lane = 2 * (v & 1) + (edge.step > 0)
            for attempt in range(7):  # Columns at 0, -1, 1, ... -3, 3 from this one.
                other = expected[lane ^ 2, u + 11 + ((attempt >> 1) ^ -(attempt & 1))]
                if other >= above_start:
                    above = edges[other]
                    turn = edge.u - above.u - above.slope
                    straight = above.run == 1 or abs(turn) < 1.1 + 0.3 * abs(above.slope)
                    if straight and above.owner == 0:
                        above.owner = -1
                        edge.above, edge.run = other, above.run + 1
                        edge.slope = above.slope + turn / (above.run if above.run < 4 else 4)
                    break
            if abs(edge.slope) < 7:
                expected[lane, int(edge.u + edge.slope + 8.5)] = count
            count += 1
    return count


@kernel
def _fit(
    edges: np.ndarray, count: int, span_u: int, span_v: int, lines: np.ndarray, order: np.ndarray
) -> tuple[int, int]:
    """Fit a line to every chain that is long enough, and list the chains' pixels."""
    line_count = 0
    for last in range(1, count):
        run = edges[last].run
        if run < MIN_ROWS or edges[last].owner != 0:
            continue
        sum_u, moment, sum_step, index = 0.0, 0.0, 0.0, last
        for offset in range(run):
            edge = edges[index]
            sum_u += edge.u
            moment += edge.u * ((run - 1) / 2 - offset)
            sum_step += edge.step
            edge.owner, index = line_count + 1, edge.above
        line = lines[line_count]
        line.bottom = (edges[last].row + 1) * span_v - 0.5
        line.top = line.bottom - run * span_v
        line.slope = 12 * moment / (run * (run * run - 1.0)) * span_u / span_v
        line.u = (sum_u / run + 0.5) * span_u - 0.5 - line.slope * (line.top + line.bottom) / 2
        line.step = sum_step / run / 2
        line_count += 1

    order_count = 0
    for index in range(1, count):
        edge = edges[index]
        if edge.owner > 0:
            order[order_count, 0], order[order_count, 1] = edge.row, edge.owner - 1
            line = lines[edge.owner - 1]
            if 2 * edge.row * span_v <= line.top + line.bottom:
                line.middle = order_count
            order_count += 1
    return line_count, order_count
