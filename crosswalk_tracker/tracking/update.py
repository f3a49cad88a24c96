"""The Kalman update of a track from a matched detection, and whether the sensors agree about it."""

import math
from typing import NamedTuple

import numpy as np
from filterpy.kalman import update

from crosswalk_tracker.tracking.gate import End, Match
from crosswalk_tracker.tracking.track import SYSTEMATIC, Residual, Track, paint_sigma_m

PERSISTENT = 0.5  # The share of a sensor's sigma that lasts for many frames: ring gaps, pitch, slope.
OUTLIER_SIGMAS, MIN_TOLERANCE_M = 2.5, 0.5
RESIDUAL_AGE_NS = 350_000_000  # A sensor's older residual says nothing about the present.
# What is smoothed outside the Kalman filter moves by this share of its error for each independent frame.
RESIDUAL_GAIN, SKEW_GAIN = 0.5, 0.3
GROWING_END_GAIN, SEEN_END_GAIN, HIDDEN_END_GAIN = 0.7, 0.25, 0.01


class Disagreement(NamedTuple):
    nearer: str
    farther: str
    """With `nearer`, the sensors that cannot both be right."""
    offset_m: float
    """From the track's near edge to the nearer residual."""
    spread_m: float


def updated(
    track: Track, sensor: str, stamp_ns: int, seen: Match, weight: float, has_odometry: bool
) -> Track:
    """`weight` is the share of the detection's error that is independent of the previous frame's."""
    near, far, covariance, residuals = seen.near, seen.far, track.covariance, track.residuals
    tolerance_m = _tolerance_m(near.sigma_m, math.sqrt(covariance[0, 0]))
    if far.sigma_m < math.inf and near.offset_m > max(tolerance_m, 2 * abs(far.offset_m)):
        near = near._replace(sigma_m=math.inf)  # A crossing does not shrink: something covers its near part.

    if near.sigma_m < math.inf:
        offset_m = residuals[sensor].offset_m if sensor in residuals else 0.0
        offset_m += RESIDUAL_GAIN * weight * (near.offset_m - offset_m)
        residuals = {**residuals, sensor: Residual(stamp_ns, offset_m, near.sigma_m)}
        if _all_sensors_differ(residuals, stamp_ns, math.sqrt(covariance[0, 0])):
            covariance = covariance + weight * np.diag([offset_m**2, far.offset_m**2, 0.0, 0.0])
    # A hidden edge only shows where there is paint, which matters only if that lies outside the track.
    elif near.offset_m < 0:
        near = near._replace(sigma_m=paint_sigma_m(seen.range_m))
    if far.sigma_m == math.inf and far.offset_m > 0:
        far = far._replace(sigma_m=paint_sigma_m(seen.range_m))

    measurements: list[tuple[list, float, float]] = [
        ([1, 0, near.v_m, 0], near.offset_m, near.sigma_m),
        ([0, 1, far.v_m, 0], far.offset_m, far.sigma_m),
        ([0, 0, 1, 0], seen.slope_offset, seen.slope_sigma),
    ]
    change, covariance = _correct(covariance, measurements, weight, has_odometry)
    moved_m = float(change[0] + change[2] * near.v_m)
    aside_m = moved_m * seen.sight_skew
    return track._replace(
        mean=track.mean + change,
        covariance=covariance,
        right_m=_moved_end_m(track.right_m, seen.right, -1, weight, has_odometry) + aside_m,
        left_m=_moved_end_m(track.left_m, seen.left, 1, weight, has_odometry) + aside_m,
        skew=track.skew + SKEW_GAIN * weight * (seen.skew - track.skew),
        systematic_m=min(track.systematic_m, SYSTEMATIC * seen.near.sigma_m),
        seen_ns={**track.seen_ns, sensor: stamp_ns},
        residuals={name: old._replace(offset_m=old.offset_m - moved_m) for name, old in residuals.items()},
        unseen_m=0.0,
        coasted_s=0.0,
    )


def disagreement_over(track: Track, now_ns: int) -> Disagreement | None:
    if len(track.residuals) < 2:
        return None
    fresh = sorted(
        (residual.offset_m, residual.sigma_m, sensor)
        for sensor, residual in track.residuals.items()
        if now_ns - residual.stamp_ns < RESIDUAL_AGE_NS
    )
    if not fresh:
        return None
    (near_m, near_sigma_m, nearer), (far_m, far_sigma_m, farther) = fresh[0], fresh[-1]
    if far_m - near_m <= _tolerance_m(near_sigma_m, far_sigma_m):
        return None
    return Disagreement(nearer, farther, min(near_m, 0.0), far_m - near_m)


def _correct(
    covariance: np.ndarray, measurements: list[tuple[list, float, float]], weight: float, floored: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The change of the mean, and the new covariance. Measurement k is mainly of state k."""
    prior = covariance.diagonal().tolist()
    rows, offsets, variances = [], [], []
    for (row, offset, sigma), variance in zip(measurements, prior, strict=False):
        if sigma < math.inf:
            rows.append(row)
            offsets.append(offset)
            # An outlier pulls no harder than a measurement that is just plausible.
            variances.append(max(sigma**2, (offset / OUTLIER_SIGMAS) ** 2 - variance) / weight)
    change, covariance = update(
        np.zeros(4), covariance, np.array(offsets), np.diag(variances), np.array(rows, float)
    )
    # No number of frames takes a sensor below its persistent error, so a better one can still correct it.
    # Without odometry that floor would hide the speed.
    for k, (_, _, sigma) in enumerate(measurements if floored else ()):
        covariance[k, k] = max(covariance[k, k], min(prior[k], (PERSISTENT * sigma) ** 2))
    return change, covariance


def _moved_end_m(end_m: float, end: End, outwards: int, weight: float, has_odometry: bool) -> float:
    """An end moves out readily. It moves in if bare road was seen beyond it, or odometry is missing."""
    shrinking_gain = SEEN_END_GAIN if end.seen or not has_odometry else HIDDEN_END_GAIN
    gain = GROWING_END_GAIN if (end.v_m - end_m) * outwards > 0 else shrinking_gain
    return end_m + gain * weight * (end.v_m - end_m)


def _all_sensors_differ(residuals: dict[str, Residual], now_ns: int, track_sigma_m: float) -> bool:
    """Whether every sensor keeps putting the edge elsewhere, so that the track must be what is wrong."""
    return all(
        abs(residual.offset_m) > _tolerance_m(residual.sigma_m, track_sigma_m)
        for residual in residuals.values()
        if now_ns - residual.stamp_ns < RESIDUAL_AGE_NS
    )


def _tolerance_m(sigma_m: float, other_sigma_m: float) -> float:
    """The largest difference that two estimates of one edge may plausibly have."""
    return max(OUTLIER_SIGMAS * math.hypot(sigma_m, other_sigma_m), MIN_TOLERANCE_M)
