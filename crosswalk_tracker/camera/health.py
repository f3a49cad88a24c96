"""Pictures from which "no crossing" would be a lie: black, saturated, covered or frozen."""

import zlib

import cv2
import numpy as np

from perception_io.readings import Frame

BLACK, WHITE = 10, 250
"""Grey levels beyond which paint and road look alike."""
MIN_DETAIL = 6
"""Grey levels. Any street has a horizon or a marking this sharp; a covered lens has only gradients."""
FROZEN_NS = 500_000_000


def blind_reason(grey: np.ndarray) -> str:
    """Why this grey picture shows nothing, or "" if it shows something."""
    thumbnail = cv2.resize(grey, (160, 96), interpolation=cv2.INTER_NEAREST)
    if np.count_nonzero(thumbnail > BLACK) < 0.03 * thumbnail.size:
        return "the picture is black"
    if np.count_nonzero(thumbnail < WHITE) < 0.03 * thumbnail.size:
        return "the picture is saturated"
    # Detail is what survives averaging. Sensor noise does not, however strong it is.
    fine, coarse = cv2.blur(thumbnail, (3, 3)), cv2.blur(thumbnail, (9, 9))
    noise = cv2.mean(cv2.absdiff(thumbnail, fine))[0]
    if np.count_nonzero(cv2.absdiff(fine, coarse)[4:-4, 4:-4] > MIN_DETAIL / 2 + 1.5 * noise) < 20:
        return "the picture has no detail: the lens may be covered"
    return ""


class FrozenPicture:
    """Notices a driver that sends one picture again and again. A live sensor's noise never repeats."""

    def __init__(self) -> None:
        self._digest = -1
        self._since_ns = 0

    def check(self, frame: Frame) -> bool:
        """True once the same picture has come for `FROZEN_NS`. Drivers do repeat a frame now and then."""
        rows = frame.pixels[:: max(1, len(frame.pixels) // 16)]
        digest = zlib.crc32(rows.tobytes())
        if digest != self._digest or frame.stamp_ns < self._since_ns:
            self._digest, self._since_ns = digest, frame.stamp_ns
        return frame.stamp_ns - self._since_ns >= FROZEN_NS
