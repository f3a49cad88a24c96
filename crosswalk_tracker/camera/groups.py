"""Repeated stripes: from each seed, follow the pattern to both sides as a phase-locked loop would.

Each step predicts the next stripe, averages the picture along it, and corrects position, period and fan by the
phase that it finds. Averaging finds paint too faint to give edges, and the loop follows skew, roll and distortion.
"""

import math

import numpy as np

from crosswalk_tracker.camera.kernel import helper, kernel

_SHAPE = ("u", "slope", "top", "bottom", "period", "fan")
_LOOK = ("contrast", "road", "coherence", "duty", "balance", "roughness", "beyond_top", "beyond_bottom")
BAR = np.dtype([(name, "f8") for name in _SHAPE + _LOOK] + [("group", "i8"), ("place", "i8")])
"""One period of a pattern, centred on its stripe: the line u + slope * v, with periods period + fan * v.

contrast   (paint - gap) / mean level, which shadows leave alone
road       grey level of the gaps
coherence  the share of the variation across the stripe that one symmetric profile explains
duty       stripe width / period
balance    the difference between the two gaps, in units of paint - gap, as are the next three
roughness  how much the gaps change from row to row
beyond_*   how far the rows past that end differ from the gap; negative where the picture ends first
place      the stripe's number in its group, rising to the right
"""

BINS = 8
ROWS = 24
"""A bar is sampled as at most this many rows of this many bins, whatever its size."""
MIN_STRIPES = 3
MAX_MISSES = 2
"""A pedestrian or a wheel track takes out this many stripes in a row."""
MAX_STEPS = 40
MAX_SEEDS = 400
DARK = 8.0
"""Grey levels added to every divisor, so that noise in the dark is not contrast."""

_COS = np.cos((np.arange(BINS) - 3.5) * 2 * np.pi / BINS)
_SIN = np.sin((np.arange(BINS) - 3.5) * 2 * np.pi / BINS)


def follow(sums: np.ndarray, stripes: np.ndarray) -> np.ndarray:
    """The bars of all groups, ordered by group and place. `sums` is the picture's integral image."""
    seeds = stripes[stripes["period"] > 0]
    seeds = seeds[np.argsort(-seeds["worth"], kind="stable")[:MAX_SEEDS]]
    bars = np.zeros(1024, BAR)
    bars = bars[2 : _follow(sums, seeds, np.zeros((ROWS + 2, BINS + 2)), bars)]
    return bars[np.lexsort((bars["place"], bars["group"]))]


@helper
def _sample(sums: np.ndarray, bar: np.void, v: int, out: np.ndarray, row: int) -> bool:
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
    out[row, BINS] = level
    return True


@helper
def _lock(sums: np.ndarray, bar: np.void, side: float, patch: np.ndarray) -> bool:
    """Move a predicted bar onto its paint. `side` is the periods moved since the last bar, or 0."""
    height = bar.bottom - bar.top
    count = 8 if height > 8 else int(height + 0.5)
    cos, sin, twist, seen = 0.0, 0.0, 0.0, 0
    for index in range(count):
        along = (index + 0.5) / count - 0.5
        if _sample(sums, bar, int(bar.top + (along + 0.5) * height + 0.5), patch, np.int64(0)):
            seen += 1
            for column in range(BINS):
                cos += patch[0, column] * _COS[column]
                sin += patch[0, column] * _SIN[column]
                twist += patch[0, column] * _SIN[column] * along
    if seen < 2 or cos < 0.02 * seen or abs(sin) > 3 * cos:
        return False
    middle = (bar.top + bar.bottom) / 2
    columns = (bar.period + bar.fan * middle) / (2 * math.pi)
    shift = math.atan(sin / cos) * columns
    turn = 12 * twist * cos / (cos * cos + sin * sin) * columns / height
    turn *= 0.8 * height / (height + 2) if seen == count else 0.0
    bar.u += shift - turn * middle
    bar.slope += turn
    if side != 0:
        bar.period += (0.5 * shift - 0.3 * turn * middle) / side
        bar.fan += 0.3 * turn / side
    return True


@helper
def _measure(sums: np.ndarray, bar: np.void, patch: np.ndarray) -> bool:
    """Find a bar's ends near where they were predicted, and describe its look."""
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
            patch[row, BINS + 1] = (patch[row, 3] + patch[row, 4] - left - right) / 2 - abs(left - right) / 4
            if bar.top < v < bar.bottom:
                expected += patch[row, BINS + 1]
                inside += 1
        else:
            patch[row, BINS], patch[row, BINS + 1] = -1.0, -1.0
    if expected <= 0.015 * inside:
        return False

    # The stripe is the run of rows that gains most over half its contrast, which bridges wear.
    half, best, gain, opened, first, last = 0.45 * expected / inside, 0.0, 0.0, 0, 0, 0
    for row in range(count):
        if gain <= 0:
            gain, opened = 0.0, row
        gain += (patch[row, BINS + 1] if patch[row, BINS + 1] < 2 * half else 2 * half) - half
        if gain > best:
            best, first, last = gain, opened, row
    rows = last - first + 1
    if rows < 3:
        return False

    energy, explained, level, rough, area = 0.0, 0.0, 0.0, 0.0, 0.0
    for column in range(BINS):
        patch[ROWS, column] = 0.0
        for row in range(first, last + 1):
            patch[ROWS, column] += patch[row, column] / rows
            energy += patch[row, column] * patch[row, column] / rows
    left, right = patch[ROWS, 0], patch[ROWS, BINS - 1]
    gap = (left + right) / 2
    contrast = (patch[ROWS, 3] + patch[ROWS, 4]) / 2 - gap
    for column in range(BINS):
        even = (patch[ROWS, column] + patch[ROWS, BINS - 1 - column]) / 2
        explained += even * even
        area += even - gap
    for row in range(first, last + 1):
        road = patch[row, BINS] + (patch[row, BINS] + DARK) * (patch[row, 0] + patch[row, BINS - 1]) / 2
        patch[row, BINS + 1] = road
        level += road / rows
        rough += abs(road - patch[row - 1, BINS + 1]) / (rows - 1) if row > first else 0.0
    step = contrast * (level + DARK) / (1 + gap)
    for end in range(2):
        inner, outward = (last - 1, 1) if end else (first + 1, -1)
        differs, seen = 0.0, 0
        for row in range(inner + 3 * outward, inner + 6 * outward, outward):
            if 0 <= row < count and patch[row, BINS] >= 0:
                seen += 1
                for column in range(BINS):
                    grey = patch[row, BINS] + (patch[row, BINS] + DARK) * patch[row, column]
                    differs += abs(grey - patch[inner, BINS + 1])
        bar.beyond_top = bar.beyond_bottom
        bar.beyond_bottom = differs / (seen * BINS * step) if seen else -1.0
    bar.top, bar.bottom = start + (first - 0.5) * stride, start + (last + 0.5) * stride
    bar.contrast, bar.road, bar.coherence = contrast, level, explained / energy
    bar.duty, bar.balance, bar.roughness = (
        area / (BINS * contrast),
        abs(left - right) / contrast,
        rough / step,
    )
    return bar.coherence > 0.4 and bar.balance < 1.2


@kernel
def _follow(sums: np.ndarray, seeds: np.ndarray, patch: np.ndarray, bars: np.ndarray) -> int:
    """Fill `bars` from index 2 and return where they end. The first two hold the loop's state."""
    count, group = 2, 0
    for index in range(len(seeds)):
        seed = seeds[index]
        middle = (seed.top + seed.bottom) / 2
        known = count + 2 * MAX_STEPS + 1 > len(bars)
        for other in range(2, count):
            bar = bars[other]
            if bar.top < middle < bar.bottom:
                period = bar.period + bar.fan * middle
                offset = bar.u - seed.u + (bar.slope - seed.slope) * middle
                known |= abs(offset) < period / 4 and 0.75 < seed.period / period < 1.33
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
        count += 1

        for side in range(1, -2, -2):
            bars[0] = bars[start]
            state, misses, drift, hits = bars[0], 0, 0.0, 0
            for step in range(1, MAX_STEPS + 1):
                state.u += side * state.period
                state.slope += side * state.fan
                state.top += drift
                state.bottom += drift
                bars[count] = state
                bar, height = bars[count], state.bottom - state.top
                found = _lock(sums, bar, side * (misses + 1.0), patch) and _measure(sums, bar, patch)
                rise, fall = bar.top - state.top, bar.bottom - state.bottom
                if not found or abs(rise) + abs(fall) > height + 2 or bar.coherence < 0.4 + 0.15 * misses:
                    misses += 1
                    if misses > (MAX_MISSES if count - start > 1 else 1):
                        break
                    continue
                # Wear and cover move one end of a stripe; skew moves both.
                hits += 1
                if rise * fall > 0:
                    drift += (rise if abs(rise) < abs(fall) else fall) * (0.25 + 0.5 / hits) / (misses + 1)
                state.u, state.slope, state.period, state.fan = bar.u, bar.slope, bar.period, bar.fan
                state.top += rise * (0.7 if rise < 0 else 0.4)
                state.bottom += fall * (0.7 if fall > 0 else 0.4)
                bar.place, misses = side * step, 0
                count += 1
        if count - start < MIN_STRIPES:
            count = start
        else:
            group += 1
    return count
