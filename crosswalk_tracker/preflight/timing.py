"""A topic's rate, gaps and clock, from its stamps and arrival times."""

import statistics
from collections.abc import Iterator

from crosswalk_tracker.core.thinning import Thinned
from crosswalk_tracker.preflight.finding import Finding
from crosswalk_tracker.schedule.table import NS_PER_MS
from crosswalk_tracker.tracking.tracker import EARLY_NS
from perception_io.messages.headers import NS_PER_S

KEPT_DELAYS = 512
SILENCE_NS = 500_000_000  # After this long the tracker no longer counts on a sensor.
RESTART_NS = 250_000_000  # Reordering in transport stays below this.
YEAR_2001_NS = 1_000_000_000 * NS_PER_S
# A PTP clock counts TAI, and a GNSS receiver GPS time; neither has leap seconds.
KNOWN_LEADS_S = {37: "TAI, as PTP gives it,", 18: "GPS time"}


class TopicTiming:
    """`offset_parameter` is the setting that shifts this topic's stamps, if there is one."""

    def __init__(self, subject: str, topic: str, offset_ms: float = 0.0, offset_parameter: str = "") -> None:
        self.subject, self.topic = subject, topic
        self.count = 0
        self._offset_ms, self._offset_parameter = offset_ms, offset_parameter
        self._first_ns = self._last_ns = self._longest_gap_ns = self._stamp_ns = 0
        self._zero = self._repeated = self._restarts = 0
        self._delays_ns: Thinned[int] = Thinned(KEPT_DELAYS)

    def add(self, arrival_ns: int, stamp_ns: int) -> None:
        if self.count == 0:
            self._first_ns = arrival_ns
        else:
            self._longest_gap_ns = max(self._longest_gap_ns, arrival_ns - self._last_ns)
            self._repeated += stamp_ns == self._stamp_ns != 0
            self._restarts += 0 < stamp_ns < self._stamp_ns - RESTART_NS
        self._zero += stamp_ns == 0
        self._delays_ns.add(arrival_ns - stamp_ns - round(self._offset_ms * NS_PER_MS))
        self.count += 1
        self._last_ns, self._stamp_ns = arrival_ns, stamp_ns

    @property
    def period_ns(self) -> float:
        """0 until two messages have come."""
        return (self._last_ns - self._first_ns) / max(self.count - 1, 1)

    @property
    def delay_ns(self) -> int:
        """Typically from the corrected stamp to the arrival."""
        return statistics.median_low(self._delays_ns)

    def offset_fix(self, change_ns: float) -> str:
        return f"set {self._offset_parameter} to {self._offset_ms + change_ns / NS_PER_MS:.0f}"

    def findings(self, end_ns: int, slowest_hz: float, max_delay_ns: int) -> Iterator[Finding]:
        """`end_ns` is the last arrival on any topic, and `max_delay_ns` the longest delay that is usable."""
        rate = f" at {NS_PER_S / self.period_ns:.1f} Hz" if self.period_ns else ""
        clock = self._wrong_clock(max_delay_ns)
        delay = "" if clock else f", delay {self.delay_ns / NS_PER_MS:.0f} ms"
        yield Finding(
            "ok", self.subject, f"{self.topic}: {self.count} message{'s' * (self.count > 1)}{rate}{delay}"
        )
        if clock:
            yield clock
        silence_ns = max(self._longest_gap_ns, end_ns - self._last_ns)
        if self.period_ns * slowest_hz > 1.1 * NS_PER_S:
            yield self._warning(f"comes only{rate}", f"raise its rate to {slowest_hz:g} Hz or more")
        elif self.count > 1 and silence_ns > SILENCE_NS:
            how = "stops" if silence_ns > self._longest_gap_ns else "pauses"
            yield self._warning(
                f"{how} for {silence_ns / NS_PER_S:.1f} s",
                "look for a restart of its driver, or for drops in the network or the recorder",
            )
        if self._repeated > self.count / 10:
            yield self._warning(
                f"repeats a stamp {self._repeated} times, and repeats are dropped",
                "stamp each message anew, and run its driver only once",
            )
        if self._restarts:
            yield self._warning(
                f"has a clock that jumps back {self._restarts} times",
                "let the clock settle before the driver starts; in a looping replay this is expected",
            )

    def _wrong_clock(self, max_delay_ns: int) -> Finding | None:
        fix = "make its driver stamp with the ROS clock"
        if self._zero > self.count / 2:
            return Finding("error", self.subject, f"{self.topic} has no clock: its stamps are zero", fix)
        if -EARLY_NS <= self.delay_ns <= max_delay_ns:
            return None
        lead_s = -self.delay_ns / NS_PER_S
        if self._stamp_ns < YEAR_2001_NS < self._last_ns:
            text = f"is stamped {self._stamp_ns / NS_PER_S:.0f} s, which is an uptime or a simulated clock"
            fix += ", or set use_sim_time if there is a /clock"
        else:
            text = f"is stamped {abs(lead_s):.2f} s {'ahead of' if lead_s > 0 else 'behind'} the ROS clock"
            if round(lead_s) in KNOWN_LEADS_S:
                text += f": its clock counts {KNOWN_LEADS_S[round(lead_s)]} rather than UTC"
            fix = "synchronise its clock with this computer's"
            if self._offset_parameter:
                whole_ns = -round(lead_s) * NS_PER_S  # What is left of it is the true delay.
                fix += ", or " + self.offset_fix(
                    whole_ns if 0 <= self.delay_ns - whole_ns <= EARLY_NS else self.delay_ns
                )
        return Finding("error", self.subject, f"{self.topic} {text}", fix)

    def _warning(self, text: str, fix: str) -> Finding:
        return Finding("warning", self.subject, f"{self.topic} {text}", fix)
