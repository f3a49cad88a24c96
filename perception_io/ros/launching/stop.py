"""Ctrl-C, SIGTERM and a hang-up as a flag that a loop polls.

An exception from a signal handler can surface inside rclpy as another error, or cut a clean-up short. An
Event would deadlock when a signal interrupts the holder of its lock.
"""

import signal
import time

SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
LONGEST_SLEEP_S = 0.05  # how long a signal may wait for a sleeping process


class Stop:
    """Takes over the signals when it is made."""

    def __init__(self) -> None:
        self.requested = False
        for number in SIGNALS:
            signal.signal(number, lambda *_: setattr(self, "requested", True))

    def sleep_until(self, deadline_ns: int) -> None:
        """Sleep until a time on the monotonic clock, or until a stop is requested."""
        while (remaining_ns := deadline_ns - time.monotonic_ns()) > 0 and not self.requested:
            time.sleep(min(remaining_ns / 1e9, LONGEST_SLEEP_S))

    def ignore_signals(self) -> None:
        """For the way out: Python drops its handlers before DDS has removed its shared memory."""
        for number in SIGNALS:
            signal.signal(number, signal.SIG_IGN)
