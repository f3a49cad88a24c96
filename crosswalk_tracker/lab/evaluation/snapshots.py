"""What a sensor showed when the answer was wrong."""

import cv2
import numpy as np

from crosswalk_tracker.core.outline import outline_of
from crosswalk_tracker.pipeline.rig import Rig
from crosswalk_tracker.pipeline.tasks import Result
from crosswalk_tracker.tracking.estimate import TENTATIVE, Estimate, track_outline
from perception_io.errors import InputError
from perception_io.messages.readings import Scan

WIDTH, HEIGHT, PX_PER_M, BEHIND_M = 960, 540, 18, 5
WHITE, ORANGE, BLUE, GREEN = (255, 255, 255), (0, 150, 255), (255, 160, 60), (80, 220, 80)


def picture_of(result: Result, estimate: Estimate, true_m: float, rig: Rig) -> np.ndarray | None:
    """A camera's frame with its detections, or a scan from above. None for a scan that has no mount."""
    reading, observation = result.reading, result.observation
    if result.frame:
        return result.overlay()
    if not isinstance(reading, Scan) or observation is None:
        return None
    try:
        canvas = _from_above(reading, rig.base_from(observation.sensor, reading.frame_id))
    except InputError:
        return None
    lines = [(outline_of(detection), ORANGE) for detection in observation.detections]
    lines += [(track_outline(track), BLUE) for track in estimate.tracks if track["state"] != TENTATIVE]
    lines.append(((0j, -1.5 + 0.8j, -1 + 0j, -1.5 - 0.8j), WHITE))  # The vehicle.
    if np.isfinite(true_m):
        lines.append(((true_m + 1j, true_m - 1j, true_m + 0.1 - 1j, true_m + 0.1 + 1j), GREEN))
    for corners, colour in lines:
        cv2.polylines(canvas, [_pixels(np.array(corners))], True, colour, 2, cv2.LINE_AA)
    return canvas


def _from_above(scan: Scan, base_from_lidar: np.ndarray) -> np.ndarray:
    """Intensity by rank, with the lowest return of each pixel on top."""
    near = (np.abs(scan.xyz) < 200).all(axis=1)
    x_m, y_m, z_m = (scan.xyz[near] @ base_from_lidar[:3, :3].T + base_from_lidar[:3, 3]).T
    intensity = np.zeros(len(z_m)) if scan.intensity is None else scan.intensity[near]
    rank = np.searchsorted(np.sort(intensity), intensity) / max(len(intensity), 1)
    columns, scanlines = _pixels(x_m + 1j * y_m).T
    shown = np.flatnonzero((columns >= 0) & (columns < WIDTH) & (scanlines >= 0) & (scanlines < HEIGHT))
    shown = shown[np.argsort(-z_m[shown])]
    canvas = np.zeros((HEIGHT, WIDTH), np.uint8)
    canvas[scanlines[shown], columns[shown]] = 60 + 195 * rank[shown] ** 2
    return cv2.cvtColor(cv2.dilate(canvas, np.ones((2, 2), np.uint8)), cv2.COLOR_GRAY2BGR)


def _pixels(points_m: np.ndarray) -> np.ndarray:
    """N x 2 columns and scanlines, with the vehicle driving to the right."""
    u, v = (points_m.real + BEHIND_M) * PX_PER_M, HEIGHT / 2 - points_m.imag * PX_PER_M
    return np.column_stack([u, v]).astype(np.int32)
