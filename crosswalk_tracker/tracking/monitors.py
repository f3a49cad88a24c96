"""Which of the tracker's inputs can be used: the sensors that see the road, and the odometry."""

import math
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

from crosswalk_tracker.core.ego import EgoMotion
from crosswalk_tracker.core.observation import Observation, View
from crosswalk_tracker.tracking.estimate import ahead_m

SLOWEST_PERIOD_NS = 1_000_000_000  # Assumed until a sensor has shown its rate, and the upper limit.
FAINT_EVIDENCE_PER_S = 5.0  # From detections with a score of 0.5.
CLEAR_AFTER_FRAMES = 3


@dataclass(eq=False)
class SensorMonitor:
    """Silence is timed on the steady clock, so that a stopped ROS clock cannot keep a dead sensor alive."""

    name: str
    bit: int
    """Stands for it in a track's `sensors`."""
    silence_ns: int
    view: View | None = None
    fault: str = ""
    stamp_ns: int = 0
    """Of the latest frame."""
    _received_ns: int | None = None
    _intervals_ns: deque[int] = field(default_factory=lambda: deque([SLOWEST_PERIOD_NS], maxlen=4))
    _seeing_since_ns: int = 0
    _frames_seen: int = 0
    _timeout_ns: int = 0

    def add_frame(self, stamp_ns: int, steady_ns: int, view: View | None, fault: str) -> None:
        """Note a frame, which either has a view or a fault."""
        seeing = self.sees(steady_ns)
        if seeing and view and stamp_ns < self.stamp_ns:
            self._frames_seen += 1  # Overtaken by a newer frame.
            return
        if not seeing:
            self._seeing_since_ns, self._frames_seen = stamp_ns, 0
        if self._received_ns is not None:
            self._intervals_ns.append(min(steady_ns - self._received_ns, SLOWEST_PERIOD_NS))
        # The shortest interval, so that an outage does not lengthen the timeout.
        self._timeout_ns = max(self.silence_ns, min(self._intervals_ns) * 3 // 2)
        self._received_ns, self._frames_seen = steady_ns, self._frames_seen + 1
        self.stamp_ns, self.view, self.fault = stamp_ns, view, fault

    def sees(self, steady_ns: int) -> bool:
        return self.view is not None and not self._silent(steady_ns)

    @property
    def ahead_m(self) -> float:
        """How far it sees the road straight ahead; 0 if it looks elsewhere, or the lane is blocked."""
        view = self.view
        return view.far_m if view and view.right_rad < 0 < view.left_rad and view.far_m > view.near_m else 0.0

    def has_searched(self, confirm_evidence: float) -> bool:
        """Whether it has seen the road for long enough that a crossing there would be confirmed by now."""
        if not self.ahead_m:
            return False
        needed_ns = 1e9 * confirm_evidence / FAINT_EVIDENCE_PER_S
        return self._frames_seen >= CLEAR_AFTER_FRAMES and self.stamp_ns - self._seeing_since_ns >= needed_ns

    def problem(self, steady_ns: int) -> str:
        """Why it does not see."""
        return f"{self.name} is silent" if self._silent(steady_ns) else f"{self.name} is blind: {self.fault}"

    def _silent(self, steady_ns: int) -> bool:
        return self._received_ns is None or steady_ns - self._received_ns > self._timeout_ns


SPAN_NS, MIN_DETECTIONS = 1_000_000_000, 6
PAUSE_NS = 250_000_000  # After a longer one, the next detection may be of another crossing.
TOP_SPEED_MPS = 25.0
MAX_TURN_RAD = 0.1  # In a turn, a range changes by more than the distance driven.
MAX_HEADING_RAD = 0.5  # The same holds for an edge that is far from square to the path.
SLACK_M, SLACK_SHARE = 1.0, 0.35  # Far above tyre slip: this is for a wrong unit or sign, or a stuck value.


class _Range(NamedTuple):
    stamp_ns: int
    range_m: float
    sigma_m: float


class OdometryMonitor:
    """Compares the odometry with how fast the sensors see a crossing approach."""

    def __init__(self, ego: EgoMotion) -> None:
        self.rejected = False
        """Holds until a later approach agrees with the odometry."""
        self._ego = ego
        self._runs: dict[str, deque[_Range]] = {}

    def add(self, observation: Observation) -> None:
        square = (found for found in observation.detections if abs(found.heading_rad) < MAX_HEADING_RAD)
        ahead = [_Range(observation.stamp_ns, m, d.near_sigma_m) for d in square if (m := ahead_m(d, 0.0))]
        new = min(ahead, default=None)
        if new is None or new.sigma_m == math.inf:
            return
        run = self._runs.setdefault(observation.sensor, deque(maxlen=256))
        if run and new.stamp_ns <= run[-1].stamp_ns:
            return
        if run and not _continues(run[-1], new):
            run.clear()
        run.append(new)
        while new.stamp_ns - run[0].stamp_ns > SPAN_NS:
            run.popleft()
        if len(run) >= MIN_DETECTIONS:
            # Two at each end must agree, so that no single stray detection decides.
            verdicts = {self._verdict(run[0], run[-2]), self._verdict(run[1], run[-1])}
            self.rejected = verdicts == {False} or (self.rejected and verdicts != {True})

    def _verdict(self, old: _Range, new: _Range) -> bool | None:
        """Whether the odometry agrees with these two. None if they cannot tell."""
        step = self._ego.step(old.stamp_ns, new.stamp_ns)
        if step is None or abs(step.turn_rad) > MAX_TURN_RAD:
            return None
        closed_m, driven_m = old.range_m - new.range_m, step.shift_m.real
        tolerance_m = SLACK_M + 3.5 * math.hypot(old.sigma_m, new.sigma_m)
        if abs(closed_m - driven_m) > tolerance_m + SLACK_SHARE * abs(closed_m):
            return False
        return True if closed_m > tolerance_m and abs(closed_m - driven_m) < SLACK_SHARE * closed_m else None


def _continues(old: _Range, new: _Range) -> bool:
    elapsed_ns, noise_m = new.stamp_ns - old.stamp_ns, 2 * math.hypot(old.sigma_m, new.sigma_m)
    return (
        elapsed_ns < PAUSE_NS
        and -noise_m < old.range_m - new.range_m < noise_m + TOP_SPEED_MPS * elapsed_ns / 1e9
    )
