"""One crossing, and how its Kalman filter predicts.

A track owns a frame that lies still on the road, with u into the crossing and v to the left. There its
edges are the lines u = near + slope * v and u = far + slope * v, so the filter is linear in
[near, far, slope, speed]. The speed is the vehicle's, and is estimated only while odometry is missing.
Tracks are immutable, which makes rewinding for a late measurement free.
"""

import cmath
import math
from typing import NamedTuple

import numpy as np
from filterpy.kalman import predict

from crosswalk_tracker.core.ego import Step
from crosswalk_tracker.core.observation import Detection
from crosswalk_tracker.core.outline import FAR, NEAR, Outline, skew_of
from crosswalk_tracker.core.zebra import MIN_DEPTH_M, USUAL_DEPTH_M

SYSTEMATIC = 0.25  # The share of a sensor's sigma that averaging cannot remove: calibration and wear.
DRIFT_M2_PER_M = 0.002  # Odometry that is 1% off over 20 m.
DEPTH_DRIFT_M2_PER_M = 0.006  # Lets a near detection correct a depth measured from afar.
DRIFT_M2_PER_S = 0.0003  # Keeps the gain above zero while the vehicle stands.
SLOPE_DRIFT_PER_M = 2e-5  # About 1.5 degrees of heading over 30 m.
ACCELERATION_M2_PER_S3 = 6.0  # Without odometry, the speed changes by 2.5 m/s in a second,
STEERING_PER_S = 0.03  # and the heading by 10 degrees.
ODOMETRY_SPEED_VARIANCE = 0.3**2
LOST_AFTER_S = 0.5  # Unseen and without odometry, a crossing could by then be a metre off.
BRAKING_MPS2 = 10.0  # Assumed once a crossing is lost, so that it never counts as passed too early.
HIDDEN_SIGMA_M = 1.5  # Of an edge that has never been seen.
END_SIGMA_M = 0.5  # Of a crossing's ends: about one stripe.

Birth = tuple[int, str, int]
"""Stamp, sensor and index of a track's first detection."""


class Speed(NamedTuple):
    mean_mps: float
    variance: float


class Residual(NamedTuple):
    """Where one sensor has lately put the near edge, relative to the track's."""

    stamp_ns: int
    offset_m: float
    sigma_m: float


class Track(NamedTuple):
    birth: Birth
    origin_m: complex
    axis: complex
    """With `origin_m`, the track's frame within the base frame."""
    mean: np.ndarray
    covariance: np.ndarray
    right_m: float
    left_m: float
    """With `right_m`, the ends of the near edge along v."""
    skew: float
    """How far the stripes move along v for each metre of u."""
    systematic_m: float
    """The error that the filter cannot know about, from the best measurement so far."""
    seen_ns: dict[str, int]
    residuals: dict[str, Residual]
    evidence: float = 0.0
    confirmed: bool = False
    unseen_m: float = 0.0
    """Distance driven since the latest detection."""
    coasted_s: float = 0.0
    """Time spent without odometry since then."""

    @classmethod
    def start(cls, birth: Birth, detection: Detection, speed: Speed) -> "Track":
        stamp_ns, sensor, _ = birth
        origin_m = complex(detection.x_m, detection.y_m)
        near_sigma_m, far_sigma_m = (
            sigma_m if sigma_m < math.inf else math.hypot(HIDDEN_SIGMA_M, paint_sigma_m(abs(origin_m)))
            for sigma_m in (detection.near_sigma_m, detection.far_sigma_m)
        )
        near_m = 0.0 if detection.near_sigma_m < math.inf else min(0.0, detection.depth_m - USUAL_DEPTH_M)
        sigmas = np.array([near_sigma_m, far_sigma_m, min(detection.heading_sigma_rad, 1.0)])
        return cls(
            birth,
            origin_m,
            axis=cmath.rect(1.0, detection.heading_rad),
            mean=np.array([near_m, detection.depth_m, 0.0, speed.mean_mps]),
            covariance=np.diag([*sigmas**2, speed.variance]),
            right_m=-detection.width_m / 2,
            left_m=detection.width_m / 2,
            skew=skew_of(detection.stripe_rad - detection.heading_rad),
            systematic_m=SYSTEMATIC * near_sigma_m,
            seen_ns={sensor: stamp_ns},
            residuals={},
        )

    @property
    def last_seen_ns(self) -> int:
        return max(self.seen_ns.values())

    @property
    def speed(self) -> Speed:
        return Speed(float(self.mean[3]), float(self.covariance[3, 3]))

    def is_lost(self, now_ns: int, step: Step | None) -> bool:
        """Whether neither a sensor nor odometry has said where it is. `step` leads to `now_ns`."""
        unseen_s = (now_ns - self.last_seen_ns) / 1e9
        return (self.coasted_s if step else unseen_s) > LOST_AFTER_S

    def coast(self, dt_s: float) -> Step:
        """The vehicle's step as this track estimates it."""
        return Step(complex(self.mean[3] * dt_s), 0.0)

    def outline(self, margin_m: float = 0.0) -> Outline:
        """In the base frame, and longer by `margin_m` at each end."""
        near_m, far_m, slope, _ = self.mean.tolist()
        depth_m = max(far_m - near_m, MIN_DEPTH_M) / max(1 - slope * self.skew, 0.2)
        along, across = self.axis * complex(slope, 1), self.axis * complex(1, self.skew) * depth_m
        middle = self.origin_m + self.axis * near_m
        left, right = middle + along * (self.left_m + margin_m), middle + along * (self.right_m - margin_m)
        return left, right, right + across, left + across

    def sigma_m(self, edge: int, point_m: complex, dt_s: float = 0.0, step: Step | None = None) -> float:
        """Of an edge at one of its points, along its normal, after `dt_s` with or without odometry.

        This is `predicted` for one number, which is all that a tick needs.
        """
        if edge not in (NEAR, FAR):
            return math.hypot(END_SIGMA_M, self.systematic_m)
        row, p = 0 if edge == NEAR else 1, self.covariance.tolist()
        v_m = ((point_m - self.origin_m) / self.axis).imag
        variance = p[row][row] + 2 * v_m * p[row][2] + v_m * v_m * p[2][2] + self.systematic_m**2
        if step:
            return math.sqrt(variance + DRIFT_M2_PER_M * abs(step.shift_m))
        lever_s = -dt_s * self.axis.real
        variance += 2 * lever_s * (p[row][3] + v_m * p[2][3]) + lever_s * lever_s * p[3][3]
        return math.sqrt(variance + ACCELERATION_M2_PER_S3 * abs(dt_s) * lever_s * lever_s / 3)

    def predicted(self, dt_s: float, step: Step | None, speed: Speed | None) -> "Track":
        """After `dt_s`, in which odometry measured `step`, if there is any. `speed` replaces its own."""
        transition, noise, mean, coasted_s = np.eye(4), np.zeros((4, 4)), self.mean.copy(), self.coasted_s
        if step:
            moved_m = abs(step.shift_m)
            noise[:2, :2] = DRIFT_M2_PER_M * moved_m + DRIFT_M2_PER_S * dt_s
            noise[1, 1] += DEPTH_DRIFT_M2_PER_M * moved_m
            noise[2, 2] = SLOPE_DRIFT_PER_M * moved_m
        else:
            step, lever_s, coasted_s = self.coast(dt_s), -dt_s * self.axis.real, coasted_s + dt_s
            transition[:2, 3] = lever_s
            noise[3, 3] = speed_noise = ACCELERATION_M2_PER_S3 * dt_s
            noise[:2, :2] = speed_noise * lever_s**2 / 3
            noise[:2, 3] = noise[3, :2] = speed_noise * lever_s / 2
            noise[2, 2] = STEERING_PER_S * dt_s
            if self.coasted_s > LOST_AFTER_S:
                mean[3] = max(0.0, mean[3] - BRAKING_MPS2 * dt_s)
        if speed:
            transition[3, 3] = noise[:3, 3] = noise[3, :3] = 0.0
            mean[3], noise[3, 3] = speed
        # The frame takes the motion, so the edges stay where they are in it and only the covariance grows.
        _, covariance = predict(mean, self.covariance, transition, noise)
        return self._replace(
            origin_m=step.carry(self.origin_m),
            axis=self.axis * cmath.rect(1.0, -step.turn_rad),
            mean=mean,
            covariance=covariance,
            unseen_m=self.unseen_m + abs(step.shift_m),
            coasted_s=coasted_s,
        )


def paint_sigma_m(range_m: float) -> float:
    """Of a point of paint whose sensor gave no sigma: as for a camera whose pitch is a little off."""
    return 0.2 + 0.002 * range_m**2
