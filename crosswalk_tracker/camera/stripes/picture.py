"""The grey image that all later stages work on, and its coarser copies."""

from dataclasses import dataclass

import cv2
import numpy as np

COLUMNS = 640  # Perspective leaves a distant stripe many columns but few scanlines, so columns go first.
LEVELS, SMALLEST_PX = 4, 16  # Of the pyramid. A smaller level would hold no pattern.
MAX_SQUEEZE = 1.5  # Once a level's columns are squeezed more than this, the next halves its scanlines too.


@dataclass(frozen=True)
class Picture:
    """The scanlines of a frame that can show road. Integer coordinates are pixel centres."""

    grey: np.ndarray
    scale_u: float
    scale_v: float
    """Frame pixels per column and per scanline."""
    top_px: int
    """The frame's scanline at which the picture starts."""

    @classmethod
    def of(cls, pixels: np.ndarray, top_px: int) -> "Picture":
        grey = pixels[top_px:]
        if grey.ndim == 3:
            grey = cv2.cvtColor(grey, cv2.COLOR_BGR2GRAY)
        height, width = grey.shape
        scanlines, halved = max(1, height // max(1, width // (2 * COLUMNS))), 1
        # Faster than resize, which would also skip pixels and keep their noise.
        while grey.shape[1] >= 2 * COLUMNS:
            even, odd = cv2.split(grey[:, : grey.shape[1] & ~1].reshape(height, -1, 2))
            grey, halved = cv2.addWeighted(even, 0.5, odd, 0.5, 0), 2 * halved
        columns = min(grey.shape[1], COLUMNS)
        scale_u, scale_v = halved * grey.shape[1] / columns, height / scanlines
        return cls(cv2.resize(grey, (columns, scanlines)), scale_u, scale_v, top_px)

    @property
    def aspect(self) -> float:
        """Multiply a slope in columns per scanline by this to get the slope in the frame."""
        return self.scale_u / self.scale_v

    def to_frame(self, u: np.ndarray, v: np.ndarray) -> np.ndarray:
        """Frame pixels (..., 2) of picture coordinates."""
        return np.stack([(u + 0.5) * self.scale_u - 0.5, (v + 0.5) * self.scale_v - 0.5 + self.top_px], -1)

    def sample(self, u: np.ndarray, v: np.ndarray) -> np.ndarray:
        """Interpolated grey levels at two-dimensional float32 arrays of coordinates."""
        return cv2.remap(self.grey, u, v, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    def levels(self) -> list[tuple[np.ndarray, int, int]]:
        """The picture, then smaller copies, each with how many columns and scanlines a pixel of it spans."""
        levels = [(self.grey, 1, 1)]
        while len(levels) < LEVELS and min(levels[-1][0].shape) >= SMALLEST_PX:
            grey, span_u, span_v = levels[-1]
            # Squeezing columns steepens flat edges, until they can be linked across scanlines.
            shrink_v = 2 if self.aspect * span_u / span_v > MAX_SQUEEZE else 1
            scanlines, columns = len(grey) // shrink_v, grey.shape[1] // 2
            grey = cv2.resize(grey[: shrink_v * scanlines, : 2 * columns], (columns, scanlines))
            levels.append((grey, 2 * span_u, shrink_v * span_v))
        return levels
