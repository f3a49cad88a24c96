"""Repeated stripes: from each seed, follow the pattern to both sides as a phase-locked loop would.

Each step predicts the next stripe, averages the picture along it, and corrects position, period and fan by
the phase that it finds. Averaging finds paint too faint to give edges, and the loop follows skew, roll and
lens distortion. Gains and tolerances were tuned on the labelled images.
"""

from typing import Any

import numpy as np

from crosswalk_tracker.camera.stripes.bars import BAR, DARK, PATCH, height_of, inner_kernel, lock, measure
from crosswalk_tracker.core.zebra import MIN_STRIPES
from perception_io.jit import REORDER, kernel

MAX_SEEDS, MAX_GUESSES, MAX_BARS, MAX_STEPS = 400, 80, 1024, 40  # Bound the time spent on foliage or gravel.
MAX_MISSES = 5  # A car hides this many stripes. A group may skip no more than it has found.
SAME_PERIOD = (0.75, 1.33)  # The ratio of two periods that are measured on one pattern.
FRAGMENT_GROWTH = 1.4  # A seed that grows this much when measured is a fragment, and is measured again.

DISTANT_HEIGHT, DISTANT_ASPECT = (4, 12), (0.6, 5)  # Of a distant stripe: scanlines, and width over height.
USUAL_PERIOD, LONE_PERIOD = 2.2, 3.3  # In stripe widths. With a longer period, a neighbour may be missing.
USUAL_FAN = 0.35  # A period of 1 m seen from 1.5 m up, in a picture whose columns were halved.

# How far a bar may differ from the pattern. The ends' shift is a share of the height, beyond 2 scanlines.
MAX_END_SHIFT, MAX_DUTY_CHANGE, MAX_COHERENCE_DROP = 0.9, 0.3, 0.55
# After a miss the pattern may well have ended, so more is needed to resume it, including similar light.
RESUME_END_SHIFT, RESUME_DUTY_CHANGE, RESUME_COHERENCE_DROP = 0.6, 0.2, 0.35
RESUME_COHERENCE, RESUME_LIGHT = 0.5, (0.6, 1.67)

GAIN, LONGER_GAIN = 0.4, 0.7  # The pattern follows a longer stripe faster, since wear only shortens one.
DRIFT_GAIN, FIRST_DRIFT_GAIN = 0.25, 0.5  # The second is added at first, and fades as stripes are found.


def follow(sums: np.ndarray, stripes: np.ndarray) -> np.ndarray:
    """The bars of all groups, ordered by group and place. `sums` is the picture's integral image."""
    seeds = stripes.compress(stripes["overlap"] > 0)
    seeds = seeds[np.argsort(-seeds["overlap"], kind="stable")[:MAX_SEEDS]]
    bars, patch = np.zeros(MAX_BARS, BAR), np.zeros(PATCH)
    bars = bars[1 : _follow(sums, np.concatenate([seeds, _guesses(stripes)]), patch, bars)]
    return bars[np.lexsort((bars["place"], bars["group"]))]


def _guesses(stripes: np.ndarray) -> np.ndarray:
    """Seeds at the usual spacing from lone, distant stripes, whose neighbours may be too worn for edges."""
    height, width = height_of(stripes), stripes["width"]
    lone = (stripes["period"] == 0) | (stripes["period"] > LONE_PERIOD * width)
    distant = (height >= DISTANT_HEIGHT[0]) & (height <= DISTANT_HEIGHT[1])
    distant &= (width > DISTANT_ASPECT[0] * height) & (width < DISTANT_ASPECT[1] * height)
    guesses = stripes.compress(lone & distant)
    guesses = guesses[np.argsort(np.abs(guesses["slope"]), kind="stable")[:MAX_GUESSES]]
    guesses["period"], guesses["fan"] = USUAL_PERIOD * guesses["width"], USUAL_FAN
    guesses["drift"] = guesses["overlap"] = 0
    return guesses


@inner_kernel
def _continues(bar: Any, pattern: Any, misses: int) -> bool:
    moved = abs(bar.top - pattern.top) + abs(bar.bottom - pattern.bottom)
    shift, duty = (moved - 2) / (pattern.bottom - pattern.top), abs(bar.duty - pattern.duty)
    if misses:
        clean = bar.coherence > RESUME_COHERENCE and bar.coherence > pattern.coherence - RESUME_COHERENCE_DROP
        lit_alike = RESUME_LIGHT[0] < (bar.road + DARK) / (pattern.road + DARK) < RESUME_LIGHT[1]
        return clean and lit_alike and shift < RESUME_END_SHIFT and duty < RESUME_DUTY_CHANGE
    clean = bar.coherence > pattern.coherence - MAX_COHERENCE_DROP
    return clean and shift < MAX_END_SHIFT and duty < MAX_DUTY_CHANGE


@kernel(fastmath=REORDER)
def _follow(sums: np.ndarray, seeds: np.ndarray, patch: np.ndarray, bars: np.ndarray) -> int:
    """Fill `bars` from index 1 and return where they end. Index 0 holds the pattern being followed."""
    count, group = 1, 0
    for index in range(len(seeds)):
        seed = seeds[index]
        middle = (seed.top + seed.bottom) / 2
        skip = count + 2 * MAX_STEPS + 1 > len(bars)
        for other in range(1, count):  # A seed on a known bar only adds to its support.
            bar = bars[other]
            if bar.top < middle < bar.bottom:
                period = bar.period + bar.fan * middle
                offset = bar.u - seed.u + (bar.slope - seed.slope) * middle
                if abs(offset) < period / 4 and SAME_PERIOD[0] < seed.period / period < SAME_PERIOD[1]:
                    bar.support += seed.overlap
                    skip = True
        if skip:
            continue

        start, bar = count, bars[count]
        bar.u, bar.slope, bar.top, bar.bottom = seed.u, seed.slope, seed.top, seed.bottom
        bar.period, bar.fan, bar.group, bar.place = seed.period - seed.fan * middle, seed.fan, group, 0
        found = True
        for _ in range(3):  # One measurement can only double the height.
            height = bar.bottom - bar.top
            found = lock(sums, bar, 0.0, patch) and measure(sums, bar, patch)
            if not found or bar.bottom - bar.top < FRAGMENT_GROWTH * height:
                break
        if not found:
            continue
        bar.support = seed.overlap
        count += 1

        for side in range(1, -2, -2):  # To the right, then to the left.
            bars[0] = bars[start]
            pattern, misses, drift, hits = bars[0], 0, side * seed.drift, 0
            for step in range(1, MAX_STEPS + 1):
                pattern.u += side * pattern.period
                pattern.slope += side * pattern.fan
                pattern.top += drift
                pattern.bottom += drift
                bars[count] = pattern
                bar = bars[count]
                found = lock(sums, bar, side * (misses + 1.0), patch) and measure(sums, bar, patch)
                top_shift, bottom_shift = bar.top - pattern.top, bar.bottom - pattern.bottom
                if not found or not _continues(bar, pattern, misses):
                    misses += 1
                    if misses > MAX_MISSES or misses > count - start:
                        break
                    continue
                hits += 1
                if top_shift * bottom_shift > 0:  # Skew moves both ends of a stripe; wear and cover only one.
                    shift = top_shift if abs(top_shift) < abs(bottom_shift) else bottom_shift
                    drift += shift * (DRIFT_GAIN + FIRST_DRIFT_GAIN / hits) / (misses + 1)
                pattern.u, pattern.slope, pattern.road = bar.u, bar.slope, bar.road
                pattern.period, pattern.fan = bar.period, bar.fan
                pattern.top += top_shift * (LONGER_GAIN if top_shift < 0 else GAIN)
                pattern.bottom += bottom_shift * (LONGER_GAIN if bottom_shift > 0 else GAIN)
                pattern.duty += GAIN * (bar.duty - pattern.duty)
                pattern.coherence += GAIN * (bar.coherence - pattern.coherence)
                bar.place, bar.support, misses = side * step, 0.0, 0
                count += 1
        if count - start < MIN_STRIPES:
            count = start
        else:
            group += 1
    return count
