"""Notices a driver that sends one reading again and again. A live sensor's noise never repeats."""

import zlib

import numpy as np

FROZEN_NS = 500_000_000


class FreezeWatch:
    def __init__(self) -> None:
        self._digest = -1
        self._since_ns = 0

    def check(self, stamp_ns: int, values: np.ndarray) -> bool:
        """True once the same pixels or points have come for `FROZEN_NS`. Drivers repeat one now and then."""
        sampled_rows = 16 if values[:1].size > 16 else 1024
        digest = zlib.crc32(values[:: max(1, len(values) // sampled_rows)].tobytes())
        if digest != self._digest or stamp_ns < self._since_ns:
            self._digest, self._since_ns = digest, stamp_ns
        return stamp_ns - self._since_ns >= FROZEN_NS
