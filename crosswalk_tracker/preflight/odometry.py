"""Whether the odometry agrees with itself and with how a road vehicle moves."""

from collections.abc import Iterator

import numpy as np

from crosswalk_tracker.core.ego import is_in_world_axes
from crosswalk_tracker.preflight.finding import Finding
from perception_io.messages.headers import NS_PER_S
from perception_io.messages.readings import Motion

SUBJECT = "odometry"
STEP_NS = 100_000_000  # Long enough for a step to stand out from the noise of two poses.
TOP_SPEED_MPS = 70.0
JUMP_M = 1.0
ENOUGH_M = 3.0  # Of travel, before its direction says anything.
TOLERANCE = 0.25  # A share of the distance travelled; tyre slip and scale errors stay far below.


class OdometryAudit:
    """Sums, over the drive, how far each reading of the twist is from the poses. Takes base-frame motion."""

    def __init__(self) -> None:
        self._last: Motion | None = None
        self._last_step_m = 0.0
        self._jumps, self._longest_jump_m = 0, 0.0
        self._twist_m = self._twist_in_world_m = 0.0
        self._pose_m = self._pose_sideways_m = self._off_as_body_m = self._off_as_world_m = 0.0

    @property
    def has_samples(self) -> bool:
        return self._last is not None

    def is_due(self, stamp_ns: int) -> bool:
        return self._last is None or not 0 <= stamp_ns - self._last.stamp_ns < STEP_NS

    def add(self, motion: Motion) -> None:
        last, self._last = self._last, motion
        if last is None or not 0 < motion.stamp_ns - last.stamp_ns <= NS_PER_S:
            return
        twist_step_m = (
            (last.linear_mps + motion.linear_mps) / 2 * (motion.stamp_ns - last.stamp_ns) / NS_PER_S
        )
        self._twist_m += _length(twist_step_m)
        self._twist_in_world_m += _length(twist_step_m) * is_in_world_axes(complex(*motion.linear_mps[:2]))
        if last.odom_from_child is None or motion.odom_from_child is None:
            return
        world_step_m = motion.odom_from_child[:3, 3] - last.odom_from_child[:3, 3]
        body_step_m = world_step_m @ (last.odom_from_child[:3, :3] + motion.odom_from_child[:3, :3]) / 2
        step_m = _length(world_step_m)
        expected_m = self._last_step_m or _length(twist_step_m) or TOP_SPEED_MPS / 10
        if step_m > JUMP_M + 2 * max(expected_m, _length(twist_step_m)):
            self._jumps, self._longest_jump_m = self._jumps + 1, max(self._longest_jump_m, step_m)
            return
        self._last_step_m = max(step_m, 1e-3)
        self._pose_m += step_m
        self._pose_sideways_m += abs(body_step_m[1])
        self._off_as_body_m += _length(twist_step_m - body_step_m)
        self._off_as_world_m += _length(twist_step_m - world_step_m)

    def findings(self) -> Iterator[Finding]:
        if self._jumps:
            yield Finding(
                "warning",
                SUBJECT,
                f"the pose jumps {self._jumps} times, by up to {self._longest_jump_m:.1f} m",
                "set odometry_topic to continuous odometry rather than to a localiser's output",
            )
        if problem := self._disagreement():
            yield Finding("warning", SUBJECT, *problem)

    def _disagreement(self) -> tuple[str, str] | None:
        in_world = (
            "the twist is given in the world frame",
            "publish it in the vehicle's frame, with x forward",
        )
        allowed_m = TOLERANCE * self._pose_m
        if self._pose_m < ENOUGH_M:
            return in_world if self._twist_in_world_m > TOLERANCE * max(self._twist_m, ENOUGH_M) else None
        if self._pose_sideways_m > allowed_m:
            return "the base frame moves sideways", "set base_frame to a frame whose x axis points forward"
        if self._off_as_body_m <= allowed_m or self._twist_m == 0:
            return None
        if self._off_as_world_m < self._off_as_body_m / 2:
            return in_world
        return (
            f"the twist does not match the poses: it covers {self._twist_m:.0f} m, they {self._pose_m:.0f} m",
            "publish the twist in metres a second, in the vehicle's frame",
        )


def _length(vector_m: np.ndarray) -> float:
    return float(np.hypot(vector_m[0], vector_m[1]))
