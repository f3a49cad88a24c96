"""What a sighting changes in a track, and whether the sensors agree about it."""

import math
from typing import NamedTuple

import numpy as np
from filterpy.kalman import update

from crosswalk_tracker.tracking.gate import End, Sighting
from crosswalk_tracker.tracking.track import SYSTEMATIC, Opinion, Track, paint_sigma_m

PERSISTENT = 0.5  # The share of a sensor's sigma that lasts for many frames: ring gaps, pitch, slope.
OUTLIER_SIGMAS, MIN_TOLERANCE_M = 2.5, 0.5
FRESH_NS = 350_000_000  # A sensor's opinion of an edge lapses after this long.


class Dispute(NamedTuple):
    nearer: str
    farther: str
    """With `nearer`, the sensors that cannot both be right."""
    offset_m: float
    """From the track's near edge to the nearer opinion."""
    spread_m: float


def updated(track: Track, sensor: str, stamp_ns: int, seen: Sighting, news: float, carried: bool) -> Track:
    """`news` is the share of the sighting that is independent. `carried` is whether there is odometry."""
    near, far, covariance, opinions = seen.near, seen.far, track.covariance, track.opinions
    tolerance_m = _tolerance_m(near.sigma_m, math.sqrt(covariance[0, 0]))
    if far.sigma_m < math.inf and near.offset_m > max(tolerance_m, 2 * abs(far.offset_m)):
        near = near._replace(sigma_m=math.inf)  # A crossing does not shrink: something covers its near part.

    if near.sigma_m < math.inf:
        offset_m = opinions[sensor].offset_m if sensor in opinions else 0.0
        offset_m += 0.5 * news * (near.offset_m - offset_m)
        opinions = {**opinions, sensor: Opinion(stamp_ns, offset_m, near.sigma_m)}
        if _all_object(opinions, stamp_ns, math.sqrt(covariance[0, 0])):
            covariance = covariance + news * np.diag([offset_m**2, far.offset_m**2, 0.0, 0.0])
    # A hidden edge only shows where there is paint, which is news if that lies outside the track.
    elif near.offset_m < 0:
        near = near._replace(sigma_m=paint_sigma_m(seen.range_m))
    if far.sigma_m == math.inf and far.offset_m > 0:
        far = far._replace(sigma_m=paint_sigma_m(seen.range_m))

    measurements: list[tuple[list, float, float]] = [
        ([1, 0, near.v_m, 0], near.offset_m, near.sigma_m),
        ([0, 1, far.v_m, 0], far.offset_m, far.sigma_m),
        ([0, 0, 1, 0], seen.slope_offset, seen.slope_sigma),
    ]
    change, covariance = _correct(covariance, measurements, news, carried)
    moved_m = float(change[0] + change[2] * near.v_m)
    aside_m = moved_m * seen.sight_skew
    return track._replace(
        mean=track.mean + change,
        covariance=covariance,
        right_m=_moved_end_m(track.right_m, seen.right, -1, news, carried) + aside_m,
        left_m=_moved_end_m(track.left_m, seen.left, 1, news, carried) + aside_m,
        skew=track.skew + 0.3 * news * (seen.skew - track.skew),
        systematic_m=min(track.systematic_m, SYSTEMATIC * seen.near.sigma_m),
        seen_ns={**track.seen_ns, sensor: stamp_ns},
        opinions={name: old._replace(offset_m=old.offset_m - moved_m) for name, old in opinions.items()},
        unseen_m=0.0,
        adrift_s=0.0,
    )


def dispute_over(track: Track, now_ns: int) -> Dispute | None:
    if len(track.opinions) < 2:
        return None
    fresh = sorted(
        (opinion.offset_m, opinion.sigma_m, sensor)
        for sensor, opinion in track.opinions.items()
        if now_ns - opinion.stamp_ns < FRESH_NS
    )
    if not fresh:
        return None
    (near_m, near_sigma_m, nearer), (far_m, far_sigma_m, farther) = fresh[0], fresh[-1]
    if far_m - near_m <= _tolerance_m(near_sigma_m, far_sigma_m):
        return None
    return Dispute(nearer, farther, min(near_m, 0.0), far_m - near_m)


def _correct(
    covariance: np.ndarray, measurements: list[tuple[list, float, float]], news: float, floored: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The change of the mean, and the new covariance. Measurement k is mainly of state k."""
    prior = covariance.diagonal().tolist()
    rows, offsets, variances = [], [], []
    for (row, offset, sigma), variance in zip(measurements, prior, strict=False):
        if sigma < math.inf:
            rows.append(row)
            offsets.append(offset)
            # An outlier pulls no harder than a measurement that is just plausible.
            variances.append(max(sigma**2, (offset / OUTLIER_SIGMAS) ** 2 - variance) / news)
    change, covariance = update(
        np.zeros(4), covariance, np.array(offsets), np.diag(variances), np.array(rows, float)
    )
    # No number of frames takes a sensor below its persistent error, so a better one can still correct it.
    # Without odometry that floor would hide the speed.
    for k, (_, _, sigma) in enumerate(measurements if floored else ()):
        covariance[k, k] = max(covariance[k, k], min(prior[k], (PERSISTENT * sigma) ** 2))
    return change, covariance


def _moved_end_m(end_m: float, end: End, outwards: int, news: float, carried: bool) -> float:
    """An end moves out readily, but in only where the road beyond it was seen, or turns go unmeasured."""
    gain = 0.7 if (end.v_m - end_m) * outwards > 0 else 0.25 if end.seen or not carried else 0.01
    return end_m + gain * news * (end.v_m - end_m)


def _all_object(opinions: dict[str, Opinion], now_ns: int, track_sigma_m: float) -> bool:
    """Whether every sensor keeps putting the edge elsewhere, so that the track must be what is wrong."""
    return all(
        abs(opinion.offset_m) > _tolerance_m(opinion.sigma_m, track_sigma_m)
        for opinion in opinions.values()
        if now_ns - opinion.stamp_ns < FRESH_NS
    )


def _tolerance_m(sigma_m: float, other_sigma_m: float) -> float:
    """The largest difference that two estimates of one edge may honestly have."""
    return max(OUTLIER_SIGMAS * math.hypot(sigma_m, other_sigma_m), MIN_TOLERANCE_M)
