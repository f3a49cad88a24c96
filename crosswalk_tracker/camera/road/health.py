"""Pictures from which "no crossing" would be a lie: black, saturated or covered."""

import cv2
import numpy as np

BLACK, WHITE = 10, 250  # Grey levels beyond which paint and road look alike.
MIN_DETAIL = 6
"""Grey levels. Any street has a horizon or a marking this sharp; a covered lens has only gradients."""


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
