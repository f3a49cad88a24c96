"""The grey image that all later stages work on, and its coarser copies."""

from dataclasses import dataclass

import cv2
import numpy as np

COLUMNS = 640
"""Perspective leaves a distant stripe many columns but few rows, so columns are reduced first."""
LEVELS = 4
SMALLEST_PX = 16


@dataclass(frozen=True)
class Picture:
    """The rows of a frame that can show road. Integer coordinates are pixel centres."""

    grey: np.ndarray
    scale_u: float
    scale_v: float
    """Frame pixels per column and per row."""
    top_px: int
    """The frame row at which the picture starts."""

    @classmethod
    def of(cls, pixels: np.ndarray, top_px: int) -> "Picture":
        grey = pixels[top_px:]
        if grey.ndim == 3:
            grey = cv2.cvtColor(grey, cv2.COLOR_BGR2GRAY)
        height, width = grey.shape
        rows, scale_u = max(1, height // max(1, width // (2 * COLUMNS))), 1
        # Faster than resize, which would also skip pixels and keep their noise.
        while grey.shape[1] >= 2 * COLUMNS:
            even, odd = cv2.split(grey[:, : grey.shape[1] & ~1].reshape(height, -1, 2))
            grey, scale_u = cv2.addWeighted(even, 0.5, odd, 0.5, 0), 2 * scale_u
        columns = min(grey.shape[1], COLUMNS)
        return cls(
            cv2.resize(grey, (columns, rows)), scale_u * grey.shape[1] / columns, height / rows, top_px
        )

    @property
    def aspect(self) -> float:
        """Multiply a slope in columns per row by this to get the slope in the frame."""
        return self.scale_u / self.scale_v

    def to_frame(self, u: np.ndarray, v: np.ndarray) -> np.ndarray:
        """Frame pixels (..., 2) of picture coordinates."""
        return np.stack([(u + 0.5) * self.scale_u - 0.5, (v + 0.5) * self.scale_v - 0.5 + self.top_px], -1)

    def levels(self) -> list[tuple[np.ndarray, int, int]]:
        """The picture, then smaller copies, each with how many columns and rows one of its pixels spans."""
        levels = [(self.grey, 1, 1)]
        while len(levels) < LEVELS and min(levels[-1][0].shape) >= SMALLEST_PX:
            grey, span_u, span_v = levels[-1]
            # Squeezing columns steepens flat edges, until they move few enough columns a row to be linked.
            shrink_v = 2 if self.aspect * span_u / span_v > 1.5 else 1
            rows, columns = len(grey) // shrink_v, grey.shape[1] // 2
            grey = cv2.resize(grey[: shrink_v * rows, : 2 * columns], (columns, rows))
            levels.append((grey, 2 * span_u, shrink_v * span_v))
        return levels
