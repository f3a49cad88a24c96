"""Lengthwise edge pixels, joined from scanline to scanline into straight segments.

Where edges fall cannot be predicted, so the loops over them select rather than branch. They index with
unsigned integers, which spares Numba's test for negative ones.
"""

from dataclasses import dataclass

import numpy as np
from numpy import uint32

from perception_io.jit import REORDER, kernel

SEGMENT = np.dtype([(name, "f8") for name in ("u", "slope", "top", "bottom", "step")] + [("middle", "i8")])
"""The line u + slope * v between two scanlines. `step` is in grey levels, positive if the right is
brighter. `middle` is where the segment's middle pixel appears in `Segments.order`."""
_EDGE = np.dtype([("u", "f4"), ("slope", "f4"), ("chain", "u4"), ("v", "i2"), ("run", "i2")], align=True)
_CHAIN = np.dtype(
    [("sum_u", "f8"), ("moment", "f8"), ("sum_step", "i4"), ("top", "i2"), ("height", "i2")], align=True
)

MIN_HEIGHT = 4  # Scanlines of a segment. Shorter chains are mostly the grain of asphalt.
MIN_STEP = 3  # In sums of two pixels. Worn paint in shade is only a few grey levels above the road.
NOISE_CAP = 14  # Larger steps are objects. With them capped, a scanline's mean step measures its noise.
SEARCH = (3, -3, 2, -2, 1, -1, 0)  # Columns from where an edge is expected, with the best last.
MAX_SLOPE = 7  # Columns per scanline. Flatter edges are left to the pyramid's coarser levels.
MAX_TURN, TURN_PER_SLOPE = 1.1, 0.3  # Columns off a chain's line; flat edges are located less well. Tuned.
SLOPE_MEMORY = 4  # Scanlines that a chain's slope is averaged over.


@dataclass(frozen=True)
class Segments:
    """The segments of one pyramid level, in the coordinates of the finest."""

    lines: np.ndarray
    order: np.ndarray
    """(scanline, segment) of every edge pixel that joined a segment, in reading order."""


def find(grey: np.ndarray, span_u: int, span_v: int) -> Segments:
    """The segments of one of `Picture.levels`."""
    columns, most = grey.shape[1], grey.size // 2 + 2
    edges, chains = np.empty(most, _EDGE), np.empty(most, _CHAIN)
    edges[0] = chains[0] = 0
    expected = np.zeros((4, columns + 2 * MAX_SLOPE + 2), uint32)
    edge_count, chain_count = _link(grey, np.zeros((3, columns), np.int16), expected, edges, chains)
    lines, order = np.empty(edge_count // MIN_HEIGHT + 1, SEGMENT), np.empty((edge_count, 2), np.int32)
    line_count, order_count = _fit(edges[:edge_count], chains[:chain_count], span_u, span_v, lines, order)
    return Segments(lines[:line_count], order[:order_count])


@kernel(fastmath=REORDER)
def _link(
    grey: np.ndarray, scratch: np.ndarray, expected: np.ndarray, edges: np.ndarray, chains: np.ndarray
) -> tuple[int, int]:
    """Find each scanline's edges, and add each to the chain that expects it or to a new one.

    `expected` holds, by scanline parity and by polarity, the edge that predicts each column, or 0.
    """
    height, columns = grey.shape
    steps, sizes, peaks = scratch[0], scratch[1], scratch[2]
    count, chain_count, line_start = 1, 1, 1
    for v in range(height):
        pixels, noise = grey[v], np.int64(0)
        for u in range(columns - 4):
            step = np.int16(np.int16(pixels[u + 3]) + pixels[u + 4] - pixels[u] - pixels[u + 1])
            size = step if step > 0 else np.int16(-step)
            steps[u], sizes[u] = step, size
            noise += size if size < NOISE_CAP else NOISE_CAP
        # An edge is a peak that exceeds 1.5 times the noise, plus 1/32 of the grey level.
        floor = np.int16(MIN_STEP - 1 + 3 * noise // (2 * columns))
        for u in range(columns - 6):
            size = sizes[u + 1]
            strong = size > np.int16(floor + (pixels[u + 3] >> 5))
            peaks[u] = strong & (size > sizes[u]) & (size >= sizes[u + 2])
        found = 0
        for u in range(columns - 6):
            peak = peaks[u]
            peaks[uint32(found)] = u
            found += peak

        above_start, line_start = line_start, count
        for index in range(found):
            at = uint32(peaks[index])
            left, size, right = sizes[at], sizes[at + uint32(1)], sizes[at + uint32(2)]
            step = steps[at + uint32(1)]
            column = at + 3 + 0.5 * (right - left) / (2 * size - left - right)  # A parabola's vertex.
            table, nearest = uint32(2 * (v & 1) + (step > 0)), uint32(0)
            for offset in SEARCH:
                other = expected[table ^ uint32(2), uint32(at + 4 + MAX_SLOPE + offset)]
                nearest = other if other >= above_start else nearest
            above = edges[nearest]
            run, turn = above.run, column - above.u - above.slope
            straight = (run == 1) | (abs(turn) < MAX_TURN + TURN_PER_SLOPE * abs(above.slope))
            linked = straight & (run > 0) & (chains[above.chain].height == run)
            run *= linked
            slope = linked * (above.slope + turn / (SLOPE_MEMORY if run > SLOPE_MEMORY else run + (run == 0)))
            number = uint32(chain_count + linked * (above.chain - chain_count))

            fresh = chains[uint32(chain_count)]
            fresh.sum_u, fresh.moment, fresh.sum_step, fresh.top = 0.0, 0.0, 0, v
            chain, edge = chains[number], edges[uint32(count)]
            chain.sum_u += column
            chain.moment += column * run
            chain.sum_step += step
            chain.height = edge.run = run + 1
            edge.u, edge.slope, edge.chain, edge.v = column, slope, number, v
            if abs(slope) < MAX_SLOPE:
                expected[table, uint32(column + slope + MAX_SLOPE + 1.5)] = count
            count += 1
            chain_count += not linked
    return count, chain_count


@kernel(fastmath=REORDER)
def _fit(
    edges: np.ndarray, chains: np.ndarray, span_u: int, span_v: int, lines: np.ndarray, order: np.ndarray
) -> tuple[int, int]:
    """Fit a line to every chain that is long enough, and list those chains' pixels."""
    line_count = 0
    for index in range(len(chains)):
        order[uint32(line_count), 0] = index
        line_count += chains[index].height >= MIN_HEIGHT
    for index in range(line_count):
        chain, line = chains[uint32(order[index, 0])], lines[index]
        height = float(chain.height)
        line.top = chain.top * span_v - 0.5
        line.bottom = line.top + height * span_v
        covariance = 12 * chain.moment - 6 * (height - 1) * chain.sum_u  # Least squares, in closed form.
        line.slope = covariance / (height * (height * height - 1)) * span_u / span_v
        line.u = (chain.sum_u / height + 0.5) * span_u - 0.5 - line.slope * (line.top + line.bottom) / 2
        line.step = chain.sum_step / height / 2
        chain.sum_step = index  # No longer needed, so it now names the chain's line.

    order_count = 0
    for index in range(len(edges)):
        edge = edges[index]
        chain = chains[edge.chain]
        kept = chain.height >= MIN_HEIGHT
        order[uint32(order_count), 0], order[uint32(order_count), 1] = edge.v, chain.sum_step
        # To avoid a branch, other pixels write to the spare line after the last.
        is_middle = kept & (edge.run == chain.height // 2 + 1)
        lines[uint32(line_count + is_middle * (chain.sum_step - line_count))].middle = order_count
        order_count += kept
    return line_count, order_count
