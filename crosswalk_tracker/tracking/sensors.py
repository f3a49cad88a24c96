"""Which sensors see the road right now, and why the others do not."""

from collections import deque
from dataclasses import dataclass, field

from crosswalk_tracker.core.observation import View

SLOWEST_PERIOD_NS = 1_000_000_000  # Assumed until a sensor has shown its rate, and the most it is granted.
FAINT_EVIDENCE_PER_S = 5.0  # What a crossing at half score earns.
CLEAR_AFTER_FRAMES = 3


@dataclass(eq=False)
class SensorWatch:
    """Silence is timed on the steady clock, so that a stopped ROS clock cannot keep a dead sensor alive."""

    name: str
    bit: int
    """Stands for it in a track's `sensors`."""
    silence_ns: int
    view: View | None = None
    fault: str = ""
    stamp_ns: int = 0
    """Of the latest frame."""
    _heard_ns: int | None = None
    _intervals_ns: deque[int] = field(default_factory=lambda: deque([SLOWEST_PERIOD_NS], maxlen=4))
    _seeing_since_ns: int = 0
    _frames_seen: int = 0
    _patience_ns: int = 0

    def hear(self, stamp_ns: int, steady_ns: int, view: View | None, fault: str) -> None:
        """Note a frame, which either has a view or a fault."""
        seeing = self.sees(steady_ns)
        if seeing and view and stamp_ns < self.stamp_ns:
            self._frames_seen += 1  # Overtaken by a newer frame.
            return
        if not seeing:
            self._seeing_since_ns, self._frames_seen = stamp_ns, 0
        if self._heard_ns is not None:
            self._intervals_ns.append(min(steady_ns - self._heard_ns, SLOWEST_PERIOD_NS))
        # The shortest interval, so that an outage does not buy a sensor more patience.
        self._patience_ns = max(self.silence_ns, min(self._intervals_ns) * 3 // 2)
        self._heard_ns, self._frames_seen = steady_ns, self._frames_seen + 1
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

    def complaint(self, steady_ns: int) -> str:
        """Why it does not see."""
        return f"{self.name} is silent" if self._silent(steady_ns) else f"{self.name} is blind: {self.fault}"

    def _silent(self, steady_ns: int) -> bool:
        return self._heard_ns is None or steady_ns - self._heard_ns > self._patience_ns
