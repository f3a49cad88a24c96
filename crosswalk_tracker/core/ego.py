"""The vehicle's own motion, from odometry or a bare twist.

Points on the road are complex numbers, x + iy. Steps are summed into a flat frame of our own, which
stays continuous when the odometry jumps and keeps true lengths on a slope.
"""

import cmath
import math
from bisect import bisect_right
from typing import NamedTuple, TypeVar

import numpy as np

from perception_io.messages.readings import Motion

HISTORY_NS = 4_000_000_000  # Longer than any delay or accumulation of scans.
COAST_NS = 350_000_000  # Hard braking for this long puts a constant speed 0.25 m off.
GAP_NS = 600_000_000  # Nothing is known about the path within a longer gap.
REORDER_NS = 250_000_000  # A stamp further back than this is a restarted clock.
BASELINE_NS = 150_000_000  # Velocity is taken over this long, since poses are noisy.
JUMP_M, JUMP_RAD = 0.5, 0.1  # More than noise or jitter in the stamps adds to one step.
CREEP_MPS = 0.3  # Below this, the direction of travel and the curvature are noise.
REVERSE_MPS = 5.0  # No faster than this, a vehicle may really be backing up.
HOLD_NS = 210_000_000  # A pose of 5 Hz in faster messages repeats for this long.
MAX_CURVATURE = 0.3  # Per metre; no road vehicle turns tighter.
MEAN_PITCH_S = 2.0  # Several periods of a body's pitching.

Points = TypeVar("Points", complex, np.ndarray)


class Step(NamedTuple):
    """Where the base frame went, seen from where it was."""

    shift_m: complex
    turn_rad: float

    def carry(self, points_m: Points) -> Points:
        """Points on the road, from the earlier base frame into the later one."""
        return (points_m - self.shift_m) * cmath.rect(1.0, -self.turn_rad)


class EgoState(NamedTuple):
    stamp_ns: int
    position_m: complex
    yaw_rad: float
    velocity_mps: complex
    """In the base frame, so the real part is the forward speed."""
    yaw_rate_radps: float
    curvature: float
    pitch_rad: float
    mean_pitch_rad: float

    def step_to(self, later: "EgoState") -> Step:
        shift_m = (later.position_m - self.position_m) * cmath.rect(1.0, -self.yaw_rad)
        return Step(shift_m, later.yaw_rad - self.yaw_rad)


def _arc(velocity_mps: complex, yaw_rate_radps: float, dt_s: float) -> Step:
    turn_rad = yaw_rate_radps * dt_s
    return Step(velocity_mps * dt_s * cmath.rect(1.0, turn_rad / 2), turn_rad)


def is_in_world_axes(velocity_mps: complex) -> bool:
    """Whether a twist cannot be in the base frame, since wheels go neither sideways nor fast backwards."""
    return abs(velocity_mps.imag) > max(1.0, 0.3 * abs(velocity_mps.real)) or velocity_mps.real < -REVERSE_MPS


def _stamp_ns(state: EgoState) -> int:
    return state.stamp_ns


class EgoMotion:
    """A few seconds of the base frame's path. One thread may add while others read."""

    def __init__(self) -> None:
        self._states: list[EgoState] = []
        self._odom_from_base: np.ndarray | None = None
        self._jumps, self._has_twist = 0, False

    def add(self, motion: Motion) -> None:
        """Append a sample that is given in the base frame. Repeated and non-finite ones are skipped."""
        pose = motion.odom_from_child
        if pose is not None and not (pose[:3, 3].any() and np.isfinite(pose).all()):
            pose = None  # Some drivers fill in only the twist.
        velocity_mps = complex(motion.linear_mps[0], motion.linear_mps[1])
        _, pitch_rate_radps, yaw_rate_radps = motion.angular_radps.tolist()
        if not cmath.isfinite(velocity_mps + pitch_rate_radps + yaw_rate_radps):
            if pose is None:
                return
            velocity_mps, pitch_rate_radps, yaw_rate_radps = 0j, 0.0, 0.0
        if is_in_world_axes(velocity_mps):
            velocity_mps = complex(abs(velocity_mps))
        self._has_twist |= abs(velocity_mps) > CREEP_MPS
        pitch_rad = 0.0 if pose is None else math.atan2(-pose[2, 0], math.hypot(pose[0, 0], pose[1, 0]))
        sample = EgoState(motion.stamp_ns, 0j, 0.0, velocity_mps, yaw_rate_radps, 0.0, pitch_rad, pitch_rad)

        elapsed_ns = sample.stamp_ns - self._states[-1].stamp_ns if self._states else math.inf
        # A repeated pose is no news while the twist shows motion. Without a twist, wait for the next.
        may_be_moving = abs(velocity_mps) > CREEP_MPS if self._has_twist else 0 < elapsed_ns < HOLD_NS
        if may_be_moving and pose is not None and np.array_equal(pose, np.asarray(self._odom_from_base)):
            return
        if not -REORDER_NS <= elapsed_ns <= GAP_NS:
            curvature = yaw_rate_radps / velocity_mps.real if velocity_mps.real > CREEP_MPS else 0.0
            self._states, self._jumps = [sample._replace(curvature=_drivable(curvature))], 0
        elif elapsed_ns > 0:
            self._states.append(self._follow(sample, pose, pitch_rate_radps))
            if sample.stamp_ns - self._states[0].stamp_ns > 2 * HISTORY_NS:
                first = bisect_right(self._states, sample.stamp_ns - HISTORY_NS, key=_stamp_ns)
                self._states = self._states[first:]
        else:
            return
        self._odom_from_base = pose

    def at(self, stamp_ns: int) -> EgoState | None:
        """The state at a time, or None if the odometry does not cover it."""
        states = self._states
        if not states or not states[0].stamp_ns - COAST_NS <= stamp_ns <= states[-1].stamp_ns + COAST_NS:
            return None
        index = bisect_right(states, stamp_ns, key=_stamp_ns)
        before = states[max(index - 1, 0)]
        if 0 < index < len(states):
            after = states[index]
            share = (stamp_ns - before.stamp_ns) / (after.stamp_ns - before.stamp_ns)
            shift_m = share * (after.position_m - before.position_m)
            turn_rad = share * (after.yaw_rad - before.yaw_rad)
            pitch_rad = before.pitch_rad + share * (after.pitch_rad - before.pitch_rad)
        else:
            dt_s = (stamp_ns - before.stamp_ns) / 1e9
            shift_m, turn_rad = _arc(before.velocity_mps, before.yaw_rate_radps, dt_s)
            shift_m *= cmath.rect(1.0, before.yaw_rad)
            pitch_rad = before.pitch_rad
        return EgoState(
            stamp_ns,
            before.position_m + shift_m,
            before.yaw_rad + turn_rad,
            before.velocity_mps,
            before.yaw_rate_radps,
            before.curvature,
            pitch_rad,
            before.mean_pitch_rad,
        )

    def step(self, from_ns: int, to_ns: int) -> Step | None:
        """The motion between two times, or None if the odometry does not cover both."""
        start, end = self.at(from_ns), self.at(to_ns)
        return start.step_to(end) if start and end else None

    def pitch_change_rad(self, from_ns: int | None, to_ns: int) -> float:
        """How far the nose has dropped since `from_ns`, or below its recent mean. 0 where unknown."""
        end = self.at(to_ns)
        if end is None:
            return 0.0
        if from_ns is None:
            return end.pitch_rad - end.mean_pitch_rad
        start = self.at(from_ns)
        return end.pitch_rad - start.pitch_rad if start else 0.0

    def _follow(self, sample: EgoState, pose: np.ndarray | None, pitch_rate_radps: float) -> EgoState:
        """Join a sample to the path. Poses outrank the twist, whose frame is often wrong."""
        last = self._states[-1]
        dt_s = (sample.stamp_ns - last.stamp_ns) / 1e9
        velocity_mps, yaw_rate_radps = sample.velocity_mps, sample.yaw_rate_radps
        if pose is None or self._odom_from_base is None:
            step = _arc(
                (last.velocity_mps + velocity_mps) / 2, (last.yaw_rate_radps + yaw_rate_radps) / 2, dt_s
            )
            nod_rad = pitch_rate_radps * dt_s
        else:
            step, nod_rad = self._pose_step(self._odom_from_base, pose, last, dt_s)
        position_m = last.position_m + step.shift_m * cmath.rect(1.0, last.yaw_rad)
        yaw_rad = last.yaw_rad + step.turn_rad

        if pose is not None:
            index = bisect_right(self._states, sample.stamp_ns - BASELINE_NS, key=_stamp_ns)
            earlier = self._states[max(index - 1, 0)]
            span_s = (sample.stamp_ns - earlier.stamp_ns) / 1e9
            midway = cmath.rect(1.0, -(yaw_rad + earlier.yaw_rad) / 2)
            velocity_mps = (position_m - earlier.position_m) * midway / span_s
            yaw_rate_radps = (yaw_rad - earlier.yaw_rad) / span_s

        curvature = last.curvature
        if velocity_mps.real > CREEP_MPS:  # The wheels stay turned while the vehicle stands.
            weight = min(1.0, dt_s * min(velocity_mps.real / 0.5, 10.0))  # Over 0.5 m, and at least 0.1 s.
            curvature += weight * (_drivable(yaw_rate_radps / velocity_mps.real) - curvature)
        pitch_rad = last.pitch_rad + nod_rad
        mean_over_s = min(MEAN_PITCH_S, (sample.stamp_ns - self._states[0].stamp_ns) / 1e9)
        mean_pitch_rad = last.mean_pitch_rad + (pitch_rad - last.mean_pitch_rad) * dt_s / mean_over_s
        return EgoState(
            sample.stamp_ns,
            position_m,
            yaw_rad,
            velocity_mps,
            yaw_rate_radps,
            curvature,
            pitch_rad,
            mean_pitch_rad,
        )

    def _pose_step(self, old: np.ndarray, new: np.ndarray, last: EgoState, dt_s: float) -> tuple[Step, float]:
        """The step and the change of pitch between two poses, or what was expected if they jump."""
        forward, _, _, origin = (old[:3, :3].T @ (new - old)[:3]).T.tolist()
        step = Step(complex(origin[0], origin[1]), math.atan2(forward[1], forward[0] + 1))
        expected = _arc(last.velocity_mps, last.yaw_rate_radps, dt_s)
        speed_doubt_mps = 5.0 if len(self._states) > 1 else 70.0
        jumped = (
            abs(step.shift_m - expected.shift_m) > JUMP_M + speed_doubt_mps * dt_s
            or abs(step.turn_rad - expected.turn_rad) > JUMP_RAD + dt_s
        )
        # One stray pose is two jumps. A third in a row means that the expectation is what is wrong.
        self._jumps = self._jumps + 1 if jumped else 0
        if 0 < self._jumps <= 2:
            return expected, 0.0
        return step, math.asin(max(-1.0, min(1.0, old[2, 0] - new[2, 0])))


def _drivable(curvature: float) -> float:
    return max(-MAX_CURVATURE, min(MAX_CURVATURE, curvature))
