"""One crossing and its Kalman filter.

A track owns a frame that lies still on the road, with u into the crossing and v to the left. There its
edges are the lines u = near + slope * v and u = far + slope * v, so the filter is linear in
[near, far, slope, speed]. The speed is the vehicle's, and is estimated only while odometry is missing.
Tracks are immutable, which makes rewinding for a late measurement free.
"""

import cmath
import math
from typing import NamedTuple

import numpy as np
from filterpy.kalman import predict, update

from crosswalk_tracker.observation import Detection
from crosswalk_tracker.tracking.ego import Step
from crosswalk_tracker.tracking.outline import FAR, NEAR, Outline, outline_of, skew_of

INDEPENDENT_S = 0.1  # Frames closer in time than this share their errors, and count in proportion.
PERSISTENT = 0.75  # The share of a sensor's sigma that lasts for many frames: ring gaps, pitch, slope.
SYSTEMATIC = 0.3  # The share that never leaves: calibration and wear.
DRIFT_M2_PER_M = 0.003  # Odometry that is 1% off over 30 m.
DEPTH_DRIFT_M2_PER_M = 0.006  # Lets a close look overrule the depth that was seen from afar.
DRIFT_M2_PER_S = 0.0003  # Keeps the filter listening while the vehicle stands.
SLOPE_DRIFT_PER_M = 2e-5  # About 1.5 degrees of heading over 30 m.
ACCELERATION_M2_PER_S3 = 6.0  # Without odometry: the speed changes by 2.5 m/s in a second,
STEERING_PER_S = 0.03  # and the heading by 10 degrees.
UNKNOWN_SPEED = (5.0, 8.0**2)  # Mean and variance of town driving.
ODOMETRY_SPEED_VARIANCE = 0.3**2
HIDDEN_SIGMA_M = 1.5  # Of an edge that has never been seen.
END_SIGMA_M = 0.5  # Of a crossing's ends: about one stripe.
MIN_DEPTH_M = 1.8
OUTLIER_SIGMAS = 2.5
FRESH_NS = 350_000_000  # A sensor's opinion of an edge lapses after this long.


class End(NamedTuple):
    v_m: float
    seen: bool


class Sighting(NamedTuple):
    """A detection in a track's frame, with its edges swapped if it was seen from the other side."""

    near_m: complex
    far_m: complex
    near_sigma_m: float
    far_sigma_m: float
    turn_rad: float
    turn_sigma_rad: float
    skew: float
    right: End
    left: End
    range_m: float


class Opinion(NamedTuple):
    """Where one sensor has lately put the near edge, relative to the track's."""

    stamp_ns: int
    offset_m: float
    sigma_m: float


class Track(NamedTuple):
    birth: tuple[int, str, int]
    """Stamp, sensor and index of the first detection."""
    origin_m: complex
    axis: complex
    """With `origin_m`, the track's frame within the base frame."""
    mean: np.ndarray
    covariance: np.ndarray
    right_m: float
    left_m: float
    """With `right_m`, the ends of the near edge along v."""
    skew: float
    systematic_m: float
    """The error that the filter cannot know about, from the best measurement so far."""
    seen_ns: dict[str, int]
    opinions: dict[str, Opinion]
    evidence: float = 0.0
    confirmed: bool = False
    unseen_m: float = 0.0
    """Distance driven since the latest detection."""

    @classmethod
    def start(cls, birth: tuple[int, str, int], detection: Detection, speed: tuple[float, float]) -> "Track":
        stamp_ns, sensor, _ = birth
        origin_m = complex(detection.x_m, detection.y_m)
        near_sigma_m, far_sigma_m = (
            sigma_m if math.isfinite(sigma_m) else math.hypot(HIDDEN_SIGMA_M, _bound_sigma_m(abs(origin_m)))
            for sigma_m in (detection.near_sigma_m, detection.far_sigma_m)
        )
        variances = [near_sigma_m**2, far_sigma_m**2, min(detection.heading_sigma_rad, 1.0) ** 2, speed[1]]
        return cls(
            birth,
            origin_m,
            cmath.rect(1.0, detection.heading_rad),
            np.array([0.0, detection.depth_m, 0.0, speed[0]]),
            np.diag(variances),
            -detection.width_m / 2,
            detection.width_m / 2,
            skew_of(detection.stripe_rad - detection.heading_rad),
            SYSTEMATIC * near_sigma_m,
            {sensor: stamp_ns},
            {sensor: Opinion(stamp_ns, 0.0, near_sigma_m)},
        )

    @property
    def last_seen_ns(self) -> int:
        return max(self.seen_ns.values())

    def coast(self, dt_s: float) -> Step:
        """The vehicle's step as this track estimates it."""
        return Step(complex(self.mean[3] * dt_s), 0.0)

    def outline(self, margin_m: float = 0.0) -> Outline:
        """In the base frame, and longer by `margin_m` at each end."""
        near_m, far_m, slope, _ = self.mean.tolist()
        along = self.axis * complex(slope, 1)
        across = self.axis * complex(1, self.skew) * (max(far_m - near_m, MIN_DEPTH_M) / self._shear(slope))
        middle = self.origin_m + self.axis * near_m
        left, right = middle + along * (self.left_m + margin_m), middle + along * (self.right_m - margin_m)
        return left, right, right + across, left + across

    def sigma_m(self, edge: int, point_m: complex, dt_s: float, step: Step | None) -> float:
        """Of an edge at one of its points, along its normal, after `dt_s` with or without odometry."""
        if edge not in (NEAR, FAR):
            return math.hypot(END_SIGMA_M, self.systematic_m)
        row = 0 if edge == NEAR else 1
        p = self.covariance.tolist()
        v_m = ((point_m - self.origin_m) / self.axis).imag
        variance = p[row][row] + 2 * v_m * p[row][2] + v_m * v_m * p[2][2] + self.systematic_m**2
        if step:
            return math.sqrt(variance + DRIFT_M2_PER_M * abs(step.shift_m))
        lever_s = -dt_s * self.axis.real
        variance += 2 * lever_s * (p[row][3] + v_m * p[2][3]) + lever_s * lever_s * p[3][3]
        return math.sqrt(variance + ACCELERATION_M2_PER_S3 * abs(dt_s) ** 3 / 3)

    def predicted(self, dt_s: float, step: Step | None, speed_mps: float) -> "Track":
        """After the vehicle has moved by `step` and reached `speed_mps`, or for `dt_s` with no odometry."""
        transition, noise, mean = np.eye(4), np.zeros((4, 4)), self.mean
        if step:
            moved_m = abs(step.shift_m)
            transition[3, 3] = 0.0
            noise[:2, :2] = DRIFT_M2_PER_M * moved_m + DRIFT_M2_PER_S * dt_s
            noise[1, 1] += DEPTH_DRIFT_M2_PER_M * moved_m
            noise[2, 2], noise[3, 3] = SLOPE_DRIFT_PER_M * moved_m, ODOMETRY_SPEED_VARIANCE
            mean = np.array([mean[0], mean[1], mean[2], speed_mps])
        else:
            step, lever_s = self.coast(dt_s), -dt_s * self.axis.real
            transition[:2, 3] = lever_s
            noise[3, 3] = speed_noise = ACCELERATION_M2_PER_S3 * dt_s
            noise[:2, :2] = speed_noise * lever_s**2 / 3
            noise[:2, 3] = noise[3, :2] = speed_noise * lever_s / 2
            noise[2, 2] = STEERING_PER_S * dt_s
        # The frame takes the motion, so the mean stays and only the covariance grows.
        _, covariance = predict(mean, self.covariance, transition, noise)
        return self._replace(
            origin_m=step.carry(self.origin_m),
            axis=self.axis * cmath.rect(1.0, -step.turn_rad),
            mean=mean,
            covariance=covariance,
            unseen_m=self.unseen_m + abs(step.shift_m),
        )

    def sight(self, detection: Detection) -> Sighting:
        """A detection in this track's terms."""
        near_m, _, slope, _ = self.mean.tolist()
        left, right, far_right, far_left = ((c - self.origin_m) / self.axis for c in outline_of(detection))
        edges = [
            ((left + right) / 2, detection.near_sigma_m),
            ((far_left + far_right) / 2, detection.far_sigma_m),
        ]
        normal, range_m = (
            cmath.rect(1.0, detection.heading_rad) / self.axis,
            math.hypot(detection.x_m, detection.y_m),
        )
        if normal.real < 0:
            edges, normal = edges[::-1], -normal
        (near, near_sigma_m), (far, far_sigma_m) = edges
        # A camera's sigma grows with the range that it reads, which would favour readings that fall short.
        expected_m = abs(self.origin_m + self.axis * complex(near_m + slope * near.imag, near.imag))
        doubt = min(max(expected_m / max(range_m, 10.0), 1.0), 1.3) ** 2
        # Each end follows the stripes to the track's near edge.
        ends = [
            End(corner.imag - self.skew * (corner.real - near_m - slope * corner.imag), bool(seen))
            for corner, seen in ((left, detection.left_end_seen), (right, detection.right_end_seen))
        ]
        return Sighting(
            near,
            far,
            near_sigma_m * doubt,
            far_sigma_m * doubt,
            cmath.phase(normal),
            min(detection.heading_sigma_rad, 1.0),
            skew_of(detection.stripe_rad - cmath.phase(self.axis)),
            min(ends),
            max(ends),
            range_m,
        )

    def offsets_m(self, sighting: Sighting) -> tuple[float, float]:
        """How far beyond the track's near and far edges those of a sighting lie."""
        near_m, far_m, slope, _ = self.mean.tolist()
        return (
            sighting.near_m.real - near_m - slope * sighting.near_m.imag,
            sighting.far_m.real - far_m - slope * sighting.far_m.imag,
        )

    def updated(
        self, sensor: str, stamp_ns: int, sighting: Sighting, weight: float, carried: bool
    ) -> "Track":
        """With a sighting's edges and heading fused in. `weight` is the share of it that is news."""
        near_off_m, far_off_m = self.offsets_m(sighting)
        near_sigma_m, far_sigma_m = sighting.near_sigma_m, sighting.far_sigma_m
        covariance, opinions = self.covariance, self.opinions
        near_doubt_m, far_doubt_m = math.sqrt(covariance[0, 0]), math.sqrt(covariance[1, 1])
        if near_off_m > max(_tolerance_m(near_sigma_m, near_doubt_m), 2 * abs(far_off_m)) and (
            math.isfinite(far_sigma_m)
        ):
            near_sigma_m = math.inf  # A crossing does not shrink: something covers its near part.

        if math.isfinite(near_sigma_m):
            old = opinions.get(sensor)
            offset_m = old.offset_m if old else 0.0
            offset_m += 0.5 * weight * (near_off_m - offset_m)
            opinions = {**opinions, sensor: Opinion(stamp_ns, offset_m, near_sigma_m)}
            if self._unsupported(opinions, stamp_ns, near_doubt_m):
                covariance = covariance + np.diag([offset_m**2 * weight, far_off_m**2 * weight, 0.0, 0.0])
                near_doubt_m, far_doubt_m = math.sqrt(covariance[0, 0]), math.sqrt(covariance[1, 1])
        # A hidden edge only shows where paint is, which is news if that is outside the track.
        elif near_off_m < 0:
            near_sigma_m = _bound_sigma_m(sighting.range_m)
        if math.isinf(far_sigma_m) and far_off_m > 0:
            far_sigma_m = _bound_sigma_m(sighting.range_m)

        slope_off = -skew_of(sighting.turn_rad) - self.mean[2]
        measurements = [
            ([1, 0, sighting.near_m.imag, 0], near_off_m, near_sigma_m, near_doubt_m),
            ([0, 1, sighting.far_m.imag, 0], far_off_m, far_sigma_m, far_doubt_m),
            ([0, 0, 1, 0], slope_off, sighting.turn_sigma_rad, math.sqrt(covariance[2, 2])),
        ]
        rows, offsets, sigmas, doubts = zip(*(m for m in measurements if math.isfinite(m[2])), strict=True)
        variances = [
            # An outlier pulls no harder than a measurement at the gate.
            max(sigma**2, (offset / OUTLIER_SIGMAS) ** 2 - doubt**2) / weight
            for offset, sigma, doubt in zip(offsets, sigmas, doubts, strict=True)
        ]
        prior = covariance.diagonal().tolist()
        change, covariance = update(
            np.zeros(4), covariance, np.array(offsets), np.diag(variances), np.array(rows, float)
        )
        # No number of frames takes a sensor below its persistent error, so a better one can still correct it.
        # Without odometry that floor would hide the speed.
        for index, (*_, sigma, _) in enumerate(measurements if carried else ()):
            covariance[index, index] = max(
                covariance[index, index], min(prior[index], (PERSISTENT * sigma) ** 2)
            )
        moved_m = float(change[0] + change[2] * sighting.near_m.imag)
        return self._replace(
            mean=self.mean + change,
            covariance=covariance,
            skew=self.skew + 0.3 * weight * (sighting.skew - self.skew),
            systematic_m=min(self.systematic_m, SYSTEMATIC * sighting.near_sigma_m),
            seen_ns={**self.seen_ns, sensor: stamp_ns},
            opinions={name: o._replace(offset_m=o.offset_m - moved_m) for name, o in opinions.items()},
            unseen_m=0.0,
        )

    def dispute(self, now_ns: int) -> tuple[str, str] | None:
        """The sensors that put the near edge nearest and farthest, if they cannot both be right."""
        if len(self.opinions) < 2:
            return None
        fresh = [
            (o.offset_m, o.sigma_m, s) for s, o in self.opinions.items() if now_ns - o.stamp_ns < FRESH_NS
        ]
        if not fresh:
            return None
        nearest, farthest = min(fresh), max(fresh)
        agreed = farthest[0] - nearest[0] <= _tolerance_m(nearest[1], farthest[1])
        return None if agreed else (nearest[2], farthest[2])

    def _shear(self, slope: float) -> float:
        return max(1 - slope * self.skew, 0.2)

    @staticmethod
    def _unsupported(opinions: dict[str, Opinion], now_ns: int, doubt_m: float) -> bool:
        """Whether every sensor keeps putting the edge elsewhere, so that the track must be what is wrong."""
        return all(
            abs(o.offset_m) > _tolerance_m(o.sigma_m, doubt_m)
            for o in opinions.values()
            if now_ns - o.stamp_ns < FRESH_NS
        )


def _tolerance_m(sigma_m: float, other_sigma_m: float) -> float:
    """The largest difference that two estimates of one edge may honestly have."""
    return max(OUTLIER_SIGMAS * math.hypot(sigma_m, other_sigma_m), 0.5)


def _bound_sigma_m(range_m: float) -> float:
    """Of a point of paint whose sensor gave no sigma: as for a camera whose pitch is a little off."""
    return 0.2 + 0.002 * range_m**2
