"""Repeated stripes: from each seed, follow the pattern to both sides as a phase-locked loop would.

Each step predicts the next stripe, averages the picture along it, and corrects position, period and fan by
the phase that it finds. Averaging finds paint too faint to give edges, and the loop follows skew, roll and
lens distortion.
"""

import math
from typing import Any

import numpy as np

from perception_io.jit import REORDER, kernel

_MEASURES = ("u", "slope", "top", "bottom", "period", "fan", "contrast", "road", "coherence", "duty", "edges")
BAR = np.dtype([(name, "f8") for name in _MEASURES] + [("group", "i8"), ("place", "i8")])
"""One period of a pattern, centred on its stripe: the line u + slope * v, with periods period + fan * v.

contrast   (paint - gap) / mean level, which shadows leave alone
road       grey level of the gaps
coherence  the share of the variation across the stripe that one symmetric profile explains
duty       stripe width / period
edges      rows of it that are in a seed, summed over the pyramid
place      the stripe's number in its group, rising to the right
"""

BINS = 8
ROWS = 24
"""A bar is sampled as at most this many rows of this many bins, whatever its size."""
LEVEL, STEP = BINS, BINS + 1
"""Two more columns of such a patch: each row's mean grey, and its contrast."""
MIN_STRIPES = 3
MAX_MISSES = 5
"""A car hides this many stripes. A group may skip no more than it has found."""
MAX_STEPS = 40
MAX_SEEDS, MAX_GUESSES = 400, 80
"""Bounds the time that foliage or gravel can take."""
DARK = 8.0
"""Grey levels added to every divisor, so that noise in the dark is not contrast."""

_COS = np.cos((np.arange(BINS) - 3.5) * 2 * np.pi / BINS)
_SIN = np.sin((np.arange(BINS) - 3.5) * 2 * np.pi / BINS)


def follow(sums: np.ndarray, stripes: np.ndarray) -> np.ndarray:
    """The bars of all groups, ordered by group and place. `sums` is the picture's integral image."""
    seeds = stripes.compress(stripes["worth"] > 0)
    seeds = np.concatenate([seeds[np.argsort(-seeds["worth"], kind="stable")[:MAX_SEEDS]], _guesses(stripes)])
    bars = np.zeros(1024, BAR)
    bars = bars[1 : _follow(sums, seeds, np.zeros((ROWS + 1, BINS + 2)), bars)]
    return bars[np.lexsort((bars["place"], bars["group"]))]


def _guesses(stripes: np.ndarray) -> np.ndarray:
    """Seeds at the usual spacing from lone, distant stripes, whose neighbours may be too worn for edges."""
    rows, width = stripes["bottom"] - stripes["top"], stripes["width"]
    lone = (stripes["period"] == 0) | (stripes["period"] > 3.3 * width)
    guesses = stripes.compress(lone & (rows >= 4) & (rows <= 12) & (width > 0.6 * rows) & (width < 5 * rows))
    guesses = guesses[np.argsort(np.abs(guesses["slope"]), kind="stable")[:MAX_GUESSES]]
    guesses["period"], guesses["fan"], guesses["drift"], guesses["worth"] = 2.2 * guesses["width"], 0.35, 0, 0
    return guesses


@kernel(fastmath=REORDER)
def _sample(sums: np.ndarray, bar: Any, v: int, out: np.ndarray, row: int) -> bool:
    """Put picture row `v` of a bar into `out[row]`: its bins relative to their mean, then that mean."""
    period = bar.period + bar.fan * v
    start = bar.u + bar.slope * v + 0.5 - period / 2
    if period < 3 or v < 0 or v >= sums.shape[0] - 1 or start < 0 or start + period >= sums.shape[1] - 1:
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


@kernel(fastmath=REORDER)
def _lock(sums: np.ndarray, bar: Any, side: float, patch: np.ndarray) -> bool:
    """Move a predicted bar onto its paint. `side` is the periods moved since the last bar, or 0."""
    height, middle = bar.bottom - bar.top, (bar.top + bar.bottom) / 2
    count = 8 if height > 8 else int(height + 0.5)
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
        if seen < 2 or cos < 0.02 * seen or abs(sin) > 4 * cos:
            return False
        # The mean phase shifts the bar, and the phase's trend along it turns it.
        phase = math.atan(sin / cos)
        trend = 12 * twist * cos / (cos * cos + sin * sin) if seen == count else 0.0
        columns = (bar.period + bar.fan * middle) / (2 * math.pi)
        shift, turn = phase * columns, 0.8 * trend * columns / (height + 2)
        bar.u += shift - turn * middle
        bar.slope += turn
        if side != 0:
            bar.period += (0.55 * shift - 0.3 * turn * middle) / side
            bar.fan += 0.3 * turn / side
        if abs(phase) + abs(trend) < 0.6:
            break
    return True


@kernel(fastmath=REORDER)
def _measure(sums: np.ndarray, bar: Any, patch: np.ndarray) -> bool:
    """Find a bar's ends near where they were predicted, and say whether it is a stripe."""
    margin = 0.45 * (bar.bottom - bar.top) + 2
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
    if expected <= 0.015 * inside:
        return False

    # The stripe is the run of rows that gains most over a share of its contrast, which bridges wear.
    half, best, gain, opened, first, last = 0.38 * expected / inside, 0.0, 0.0, 0, 0, 0
    for row in range(count):
        if gain <= 0:
            gain, opened = 0.0, row
        gain += (patch[row, STEP] if patch[row, STEP] < 2 * half else 2 * half) - half
        if gain > best:
            best, first, last = gain, opened, row
    rows = last - first + 1
    if rows < 3:
        return False

    energy, explained, level, mean = 0.0, 0.0, 0.0, ROWS
    for column in range(BINS):
        patch[mean, column] = 0.0
    for row in range(first, last + 1):
        level += patch[row, LEVEL] / rows
        for column in range(BINS):
            patch[mean, column] += patch[row, column]
            energy += patch[row, column] * patch[row, column]
    for column in range(BINS):
        even = (patch[mean, column] + patch[mean, BINS - 1 - column]) / 2
        explained += even * even / rows
    left, right = patch[mean, 0] / rows, patch[mean, BINS - 1] / rows
    gap = (left + right) / 2
    bar.top, bar.bottom = start + (first - 0.5) * stride, start + (last + 0.5) * stride
    bar.contrast = (patch[mean, 3] + patch[mean, 4]) / (2 * rows) - gap
    bar.road, bar.coherence, bar.duty = level + (level + DARK) * gap, explained / energy, -gap / bar.contrast
    return bar.coherence > 0.4 and abs(left - right) < 1.2 * bar.contrast


@kernel(fastmath=REORDER)
def _is_alike(bar: Any, state: Any, misses: int) -> bool:
    """Whether a bar continues the pattern. After a miss it may well have ended, so more is asked."""
    moved = (abs(bar.top - state.top) + abs(bar.bottom - state.bottom) - 2) / (state.bottom - state.top)
    light, duty = (bar.road + DARK) / (state.road + DARK), abs(bar.duty - state.duty)
    if misses:
        clean = bar.coherence > 0.5 and bar.coherence > state.coherence - 0.35
        return clean and moved < 0.6 and 0.6 < light < 1.67 and duty < 0.2
    return bar.coherence > state.coherence - 0.55 and moved < 0.9 and duty < 0.3


@kernel(fastmath=REORDER)
def _follow(sums: np.ndarray, seeds: np.ndarray, patch: np.ndarray, bars: np.ndarray) -> int:
    """Fill `bars` from index 1 and return where they end. The first holds the loop's state."""
    count, group = 1, 0
    for index in range(len(seeds)):
        seed = seeds[index]
        middle = (seed.top + seed.bottom) / 2
        known = count + 2 * MAX_STEPS + 1 > len(bars)
        for other in range(1, count):
            bar = bars[other]
            if bar.top < middle < bar.bottom:
                period = bar.period + bar.fan * middle
                offset = bar.u - seed.u + (bar.slope - seed.slope) * middle
                if abs(offset) < period / 4 and 0.75 < seed.period / period < 1.33:
                    bar.edges += seed.worth
                    known = True
        if known:
            continue

        start, bar = count, bars[count]
        bar.u, bar.slope, bar.top, bar.bottom = seed.u, seed.slope, seed.top, seed.bottom
        bar.period, bar.fan, bar.group, bar.place = seed.period - seed.fan * middle, seed.fan, group, 0
        found = True
        for _ in range(3):  # The seed may be a fragment, and a measurement can only double its length.
            height = bar.bottom - bar.top
            found = _lock(sums, bar, 0.0, patch) and _measure(sums, bar, patch)
            if not found or bar.bottom - bar.top < 1.4 * height:
                break
        if not found:
            continue
        bar.edges = seed.worth
        count += 1

        for side in range(1, -2, -2):
            bars[0] = bars[start]
            state, misses, drift, hits = bars[0], 0, side * seed.drift, 0
            for step in range(1, MAX_STEPS + 1):
                state.u += side * state.period
                state.slope += side * state.fan
                state.top += drift
                state.bottom += drift
                bars[count] = state
                bar = bars[count]
                found = _lock(sums, bar, side * (misses + 1.0), patch) and _measure(sums, bar, patch)
                rise, fall = bar.top - state.top, bar.bottom - state.bottom
                if not found or not _is_alike(bar, state, misses):
                    misses += 1
                    if misses > MAX_MISSES or misses > count - start:
                        break
                    continue
                # Wear and cover move one end of a stripe; skew moves both.
                hits += 1
                if rise * fall > 0:
                    drift += (rise if abs(rise) < abs(fall) else fall) * (0.25 + 0.5 / hits) / (misses + 1)
                state.u, state.slope, state.period, state.fan = bar.u, bar.slope, bar.period, bar.fan
                state.top += rise * (0.7 if rise < 0 else 0.4)
                state.bottom += fall * (0.7 if fall > 0 else 0.4)
                state.road = bar.road
                state.duty += 0.4 * (bar.duty - state.duty)
                state.coherence += 0.4 * (bar.coherence - state.coherence)
                bar.place, bar.edges, misses = side * step, 0.0, 0
                count += 1
        if count - start < MIN_STRIPES:
            count = start
        else:
            group += 1
    return count
