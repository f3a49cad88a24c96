"""Smooth ROS time from a /clock that ticks far more slowly than the tracker."""

from collections import deque
from typing import Any

from perception_io.messages.headers import NS_PER_S

JUMP_NS = 1_000_000_000  # a step this far from the expected time is a seek, and says nothing of the rate
RATE_WINDOW = 16  # samples: enough to average out their delivery jitter
COAST_TICKS = 3  # a clock that misses this many of its own ticks has paused


class SimulatedClock:
    """Extrapolates /clock along the monotonic clock. It goes back only when /clock does."""

    def __init__(self) -> None:
        self._samples: deque[tuple[int, int]] = deque(maxlen=RATE_WINDOW)
        self._latest_ns = 0
        self._coast_ns = 0
        self.rate = 1.0
        """Simulated seconds per real second."""

    def follow(self, received: Any) -> None:
        """Take what a subscription to /clock gave, which may be None."""
        if received:
            time = received.message().clock
            self.add(time.sec * NS_PER_S + time.nanosec, received.arrival_ns)

    def add(self, simulated_ns: int, monotonic_ns: int) -> None:
        """Take a reading, with the time of its arrival."""
        if self._samples:
            last_simulated_ns, last_monotonic_ns = self._samples[-1]
            step_ns = simulated_ns - last_simulated_ns
            if step_ns == 0:  # a paused player keeps publishing
                return
            if step_ns < 0:
                self._latest_ns = 0
            waited_ns = monotonic_ns - last_monotonic_ns
            resumed = len(self._samples) > 1 and waited_ns > self._coast_ns
            if step_ns < 0 or resumed or step_ns - waited_ns * self.rate > JUMP_NS:
                self._samples.clear()
        self._samples.append((simulated_ns, monotonic_ns))
        span_ns = monotonic_ns - self._samples[0][1]
        if span_ns > 0:
            self.rate = (simulated_ns - self._samples[0][0]) / span_ns
            self._coast_ns = max(COAST_TICKS * span_ns // (len(self._samples) - 1), 50_000_000)

    def now_ns(self, monotonic_ns: int) -> int | None:
        """The simulated time, or None before the first message."""
        if not self._samples:
            return None
        simulated_ns, sampled_ns = self._samples[-1]
        coasted_ns = round(min(monotonic_ns - sampled_ns, self._coast_ns) * self.rate)
        self._latest_ns = max(self._latest_ns, simulated_ns + coasted_ns)
        return self._latest_ns

    def is_running(self, monotonic_ns: int) -> bool:
        return bool(self._samples) and monotonic_ns - self._samples[-1][1] <= self._coast_ns
