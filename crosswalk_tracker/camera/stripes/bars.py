"""A bar is one period of a pattern, centred on its stripe. Here one is moved onto its paint, and measured.

Lengths are in columns (u) and scanlines (v). Gains and thresholds were tuned on the labelled images.
"""

import math
from typing import Any

import numpy as np

from perception_io.jit import REORDER, kernel

_FLOATS = ("u", "slope", "top", "bottom", "period", "fan", "contrast", "road", "coherence", "duty", "support")
BAR = np.dtype([(name, "f8") for name in _FLOATS] + [("group", "i8"), ("place", "i8")])
"""The centre line is u + slope * v, and the period along a scanline is period + fan * v.

contrast   (paint - gap) / mean level, which shadows leave alone
road       grey level of the gaps
coherence  the share of the variation across the stripe that one symmetric profile explains
duty       stripe width / period
support    scanlines of it that are in a seed, summed over the pyramid
place      the stripe's number in its group, rising to the right
"""

ROWS, BINS = 24, 8  # A bar is sampled into a patch of at most this size, with one scanline in each row.
LEVEL, STEP = BINS, BINS + 1  # Two more columns of the patch: the scanline's mean grey, and its contrast.
PATCH = (ROWS + 1, BINS + 2)
DARK = 8.0  # Grey levels added to every divisor, so that noise in the dark is not contrast.
MIN_SIZE = 3  # Columns in a period, and scanlines in a stripe. Less has no shape.

LOCK_SCANLINES = 8  # The phase is averaged over this many.
MIN_WAVE, MAX_PHASE_TAN = 0.02, 4  # A fainter wave, or one over 76 degrees off, is not the expected stripe.
TURN_GAIN, PERIOD_GAIN, FAN_GAIN = 0.8, 0.55, 0.3  # Below 1, so that one worn stripe cannot derail the loop.
SETTLED_RAD = 0.6  # After a larger correction, the phase is measured once more.

END_SEARCH = 0.45  # Of a bar's height: how far beyond each predicted end the paint is followed.
MIN_CONTRAST, MIN_COHERENCE = 0.015, 0.4  # Lax, because the classifier decides later.
PAINTED_SHARE = 0.38  # A scanline with this much of the bar's contrast is paint. Under half, for wear.
MAX_GAP_DIFFERENCE = 1.2  # Of the contrast. Sides that differ more are a shadow's edge or a kerb.

_PHASES = (np.arange(BINS) - (BINS - 1) / 2) * 2 * np.pi / BINS
_COS, _SIN = np.cos(_PHASES), np.sin(_PHASES)

inner_kernel = kernel(fastmath=REORDER, no_cpython_wrapper=True)
"""For a function that only kernels call, which compiles faster without an entry from Python."""


def centre_at(bars: np.ndarray, v: np.ndarray) -> np.ndarray:
    return bars["u"] + bars["slope"] * v


def period_at(bars: np.ndarray, v: np.ndarray) -> np.ndarray:
    return bars["period"] + bars["fan"] * v


def height_of(bars: np.ndarray) -> np.ndarray:
    return bars["bottom"] - bars["top"]


@inner_kernel
def _sample(sums: np.ndarray, bar: Any, v: int, out: np.ndarray, row: int) -> bool:
    """Put scanline `v` of a bar into `out[row]`: its bins relative to their mean, then that mean."""
    period = bar.period + bar.fan * v
    start = bar.u + bar.slope * v + 0.5 - period / 2
    last_v, last_u = sums.shape[0] - 1, sums.shape[1] - 1
    if period < MIN_SIZE or v < 0 or v >= last_v or start < 0 or start + period >= last_u:
        return False
    above, below, first, before = np.uint32(v), np.uint32(v + 1), 0.0, 0.0
    for index in range(BINS + 1):
        at = start + index * period / BINS
        u, after = np.uint32(at), np.uint32(at + 1)
        total = sums[below, u] - sums[above, u]
        now = total + (at - u) * (sums[below, after] - sums[above, after] - total)
        if index == 0:
            first = now
        else:
            out[row, index - 1] = now - before
        before = now
    level = (before - first) / period
    gain = 1 / (level + DARK)
    for index in range(BINS):
        out[row, index] = (out[row, index] * (BINS / period) - level) * gain
    out[row, LEVEL] = level
    return True


@inner_kernel
def lock(sums: np.ndarray, bar: Any, side: float, patch: np.ndarray) -> bool:
    """Move a predicted bar onto its paint. `side` is the periods moved since the last bar, or 0."""
    height, middle = bar.bottom - bar.top, (bar.top + bar.bottom) / 2
    count = LOCK_SCANLINES if height > LOCK_SCANLINES else int(height + 0.5)
    for _ in range(2):
        cos, sin, twist, seen = 0.0, 0.0, 0.0, 0
        for index in range(count):
            along = (index + 0.5) / count - 0.5
            if _sample(sums, bar, int(middle + along * height + 0.5), patch, index):
                seen += 1
                odd = 0.0
                for column in range(BINS // 2):
                    left, right = patch[index, column], patch[index, BINS - 1 - column]
                    cos += (left + right) * _COS[column]
                    odd += (left - right) * _SIN[column]
                sin += odd
                twist += odd * along
        if seen < 2 or cos < MIN_WAVE * seen or abs(sin) > MAX_PHASE_TAN * cos:
            return False
        # The mean phase shifts the bar, and the phase's trend turns it. The variance of `along` is 1/12.
        phase = math.atan(sin / cos)
        trend = 12 * twist * cos / (cos * cos + sin * sin) if seen == count else 0.0
        columns = (bar.period + bar.fan * middle) / (2 * math.pi)
        shift, turn = phase * columns, TURN_GAIN * trend * columns / (height + 2)
        bar.u += shift - turn * middle
        bar.slope += turn
        if side != 0:
            bar.period += (PERIOD_GAIN * shift - FAN_GAIN * turn * middle) / side
            bar.fan += FAN_GAIN * turn / side
        if abs(phase) + abs(trend) < SETTLED_RAD:
            break
    return True


@inner_kernel
def measure(sums: np.ndarray, bar: Any, patch: np.ndarray) -> bool:
    """Find a bar's ends near where they were predicted, and say whether it is a stripe."""
    margin = END_SEARCH * (bar.bottom - bar.top) + 2
    stride = int((bar.bottom - bar.top + 2 * margin) / ROWS) + 1
    start = int(bar.top - margin + 1)
    count = int((bar.bottom + margin - start) / stride) + 1
    count = ROWS if count > ROWS else count
    expected, inside = 0.0, 0.0
    for row in range(count):
        v = start + row * stride
        if _sample(sums, bar, v, patch, row):
            left, right = patch[row, 0], patch[row, BINS - 1]
            patch[row, STEP] = (patch[row, 3] + patch[row, 4] - left - right) / 2 - abs(left - right) / 4
            if bar.top < v < bar.bottom:
                expected += patch[row, STEP]
                inside += 1
        else:
            patch[row, LEVEL], patch[row, STEP] = -1.0, -1.0
    if expected <= MIN_CONTRAST * inside:
        return False

    # The stripe is the run of rows whose contrast above the threshold has the largest sum. That bridges wear.
    threshold, best, gain, opened, first, last = PAINTED_SHARE * expected / inside, 0.0, 0.0, 0, 0, 0
    for row in range(count):
        if gain <= 0:
            gain, opened = 0.0, row
        gain += (patch[row, STEP] if patch[row, STEP] < 2 * threshold else 2 * threshold) - threshold
        if gain > best:
            best, first, last = gain, opened, row
    rows = last - first + 1
    if rows < MIN_SIZE:
        return False

    energy, explained, level, total = 0.0, 0.0, 0.0, ROWS  # The spare last row sums the others.
    for column in range(BINS):
        patch[total, column] = 0.0
    for row in range(first, last + 1):
        level += patch[row, LEVEL] / rows
        for column in range(BINS):
            patch[total, column] += patch[row, column]
            energy += patch[row, column] * patch[row, column]
    for column in range(BINS):
        even = (patch[total, column] + patch[total, BINS - 1 - column]) / 2
        explained += even * even / rows
    left, right = patch[total, 0] / rows, patch[total, BINS - 1] / rows
    gap = (left + right) / 2
    bar.top, bar.bottom = start + (first - 0.5) * stride, start + (last + 0.5) * stride
    bar.contrast = (patch[total, 3] + patch[total, 4]) / (2 * rows) - gap
    bar.road, bar.coherence, bar.duty = level + (level + DARK) * gap, explained / energy, -gap / bar.contrast
    return bar.coherence > MIN_COHERENCE and abs(left - right) < MAX_GAP_DIFFERENCE * bar.contrast
