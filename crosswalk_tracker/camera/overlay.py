"""A frame with its crossings drawn on it."""

import math

import cv2
import numpy as np

from crosswalk_tracker.camera.detector import Work

GREEN, RED = (80, 220, 60), (60, 60, 240)


def draw(pixels: np.ndarray, work: Work) -> np.ndarray:
    """A BGR copy with each crossing's outline and its distance or score, or why the camera is blind."""
    canvas = as_canvas(pixels)
    for index, crosswalk in enumerate(work.crosswalks):
        text = f"score {crosswalk.score:.2f}"
        if work.detections:
            found = work.detections[index]
            seen = math.isfinite(found.near_sigma_m)
            text = f"{found.x_m:.1f} +/- {found.near_sigma_m:.1f} m" if seen else f"within {found.x_m:.1f} m"
        outline(canvas, crosswalk.polygon_px, GREEN, text)
    if work.blind_reason:
        write(canvas, f"blind: {work.blind_reason}", (0, 0), RED)
    return canvas


def as_canvas(pixels: np.ndarray) -> np.ndarray:
    """A BGR copy."""
    return cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR) if pixels.ndim == 2 else pixels.copy()


def outline(canvas: np.ndarray, polygon_px: np.ndarray, colour: tuple[int, int, int], text: str = "") -> None:
    """Draw a polygon, with `text` above it."""
    corners = np.rint(polygon_px).astype(np.int32)
    cv2.polylines(canvas, [corners], True, colour, max(1, round(canvas.shape[1] / 640)), cv2.LINE_AA)
    if text:
        write(canvas, text, corners[corners[:, 1].argmin()], colour)


def write(
    canvas: np.ndarray, text: str, at: np.ndarray | tuple[int, int], colour: tuple[int, int, int]
) -> None:
    """Write on a dark label that stays inside the canvas."""
    scale, thickness = max(0.4, canvas.shape[1] / 1800), max(1, canvas.shape[1] // 1200)
    (width, height), below = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, scale, thickness)
    u, v = max(0, min(int(at[0]), canvas.shape[1] - width)), max(height + 2, int(at[1]) - 2 * below)
    cv2.rectangle(canvas, (u, v - height - 2), (u + width, v + below), (20, 20, 20), cv2.FILLED)
    cv2.putText(canvas, text, (u, v), cv2.FONT_HERSHEY_SIMPLEX, scale, colour, thickness, cv2.LINE_AA)
