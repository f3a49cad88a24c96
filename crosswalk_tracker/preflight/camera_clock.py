"""A camera's time offset, from the turning that both it and the odometry see.

Corners are followed from frame to frame. With the direction of travel t known, a corner's rays a
(before) and b (after) obey the epipolar constraint (t x a) . (b + w x b) = 0, which is linear in
the small rotation w. The offset is the shift that best lays those rotations on the odometry's.
"""

from typing import NamedTuple

import cv2
import numpy as np

from perception_io.messages.calibration import CameraModel
from perception_io.messages.headers import NS_PER_S
from perception_io.messages.readings import Frame, Motion

WORKING_WIDTH_PX = 640
PAIR_NS = 70_000_000  # About ten pairs a second resolve a body's pitching, at about 1.5 Hz.
LONGEST_PAIR_NS = 250_000_000
MAX_PAIRS = 1200
MAX_MOTIONS = 30_000
MIN_PAIRS = 15
MIN_CORNERS = 20
MIN_SPEED_MPS = 0.5
LOWEST_RAY = -0.1  # The sine of the elevation. Lower rays may end on the bonnet, which turns with the camera.
SHIFTS_S = np.arange(-0.3, 0.3001, 0.002)
MAX_UNCERTAINTY_S = 0.1  # An estimate rougher than this says nothing that its user did not know.
MIN_UNCERTAINTY_S = 0.01  # A rolling shutter alone spreads a frame over this long.


class Offset(NamedTuple):
    offset_s: float
    """To add to the camera's stamps."""
    uncertainty_s: float


class CameraClock:
    """Looks at the first two minutes in which the vehicle moves."""

    def __init__(self) -> None:
        self._motion: Motion | None = None
        self._rates: list[tuple[int, float, float]] = []  # Stamp, pitch rate, yaw rate.
        self._rotations: list[tuple[int, int, float, float]] = []  # From, to, pitch, yaw.
        self._previous: tuple[int, np.ndarray] | None = None

    @property
    def is_full(self) -> bool:
        return len(self._rotations) >= MAX_PAIRS or len(self._rates) >= MAX_MOTIONS

    def add_motion(self, motion: Motion) -> None:
        self._motion = motion
        if self._is_moving and (not self._rates or motion.stamp_ns >= self._rates[-1][0] + 4_000_000):
            self._rates.append((motion.stamp_ns, motion.angular_radps[1], motion.angular_radps[2]))

    def wants(self, stamp_ns: int) -> bool:
        is_due = self._previous is None or not 0 <= stamp_ns - self._previous[0] < PAIR_NS
        return is_due and self._is_moving and not self.is_full

    def add_frame(self, frame: Frame, lens: CameraModel, base_from_camera: np.ndarray) -> None:
        grey = cv2.cvtColor(frame.pixels, cv2.COLOR_BGR2GRAY) if frame.pixels.ndim == 3 else frame.pixels
        size = WORKING_WIDTH_PX, max(round(WORKING_WIDTH_PX * lens.height / lens.width), 1)
        grey = cv2.resize(grey, size, interpolation=cv2.INTER_AREA)
        previous, self._previous = self._previous, (frame.stamp_ns, grey)
        if not (previous and self._motion and previous[1].shape == grey.shape):
            return
        if not 0 < frame.stamp_ns - previous[0] <= LONGEST_PAIR_NS:
            return
        small = lens.for_image(*size)
        before, after = (small.rays(uv) @ base_from_camera[:3, :3].T for uv in _follow(previous[1], grey))
        usable = (before[:, 2] > LOWEST_RAY) & np.isfinite(after[:, 2])
        if usable.sum() >= MIN_CORNERS:
            travel = self._motion.linear_mps + np.cross(self._motion.angular_radps, base_from_camera[:3, 3])
            _, pitch_rad, yaw_rad = _rotation(before[usable], after[usable], travel / np.linalg.norm(travel))
            self._rotations.append((previous[0], frame.stamp_ns, pitch_rad, yaw_rad))

    def estimate(self) -> Offset | None:
        """None unless the vehicle turned or pitched unevenly enough to tell."""
        if len(self._rotations) < MIN_PAIRS or len(self._rates) < MIN_PAIRS:
            return None
        zero_ns = self._rates[0][0]
        rates = np.array([((stamp_ns - zero_ns) / NS_PER_S, *rest) for stamp_ns, *rest in self._rates])
        rotations = np.array(
            [((a - zero_ns) / NS_PER_S, (b - zero_ns) / NS_PER_S, *rest) for a, b, *rest in self._rotations]
        )
        rotations = rotations[
            (rotations[:, 0] + SHIFTS_S[0] > 0) & (rotations[:, 1] + SHIFTS_S[-1] < rates[-1, 0])
        ]
        if len(rotations) < MIN_PAIRS:
            return None
        axes = [axis for axis in (1, 2) if rates[:, axis].any()]  # Planar odometry has no pitch.
        cost = sum(
            (_misfit(rates[:, 0], rates[:, axis], rotations[:, :2], rotations[:, axis + 1]) for axis in axes),
            0 * SHIFTS_S,
        )
        # Residuals are correlated over about five pairs; 2 is then the log-likelihood of two sigmas.
        plausible_s = SHIFTS_S[(cost - cost.min()) * len(rotations) / 5 < 2]
        if plausible_s[0] == SHIFTS_S[0] or plausible_s[-1] == SHIFTS_S[-1]:
            return None
        found = Offset(float(SHIFTS_S[cost.argmin()]), max(float(np.ptp(plausible_s)) / 2, MIN_UNCERTAINTY_S))
        return found if found.uncertainty_s <= MAX_UNCERTAINTY_S else None

    @property
    def _is_moving(self) -> bool:
        return self._motion is not None and abs(self._motion.linear_mps[0]) > MIN_SPEED_MPS


def _follow(before: np.ndarray, after: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pixels, in both pictures, of corners that can be followed there and back."""
    start = cv2.goodFeaturesToTrack(before, 300, 0.01, 10)
    if start is None:
        return np.empty((0, 2)), np.empty((0, 2))
    end, is_found, _ = cv2.calcOpticalFlowPyrLK(
        before, after, start, start.copy(), winSize=(15, 15), maxLevel=4
    )
    back, _, _ = cv2.calcOpticalFlowPyrLK(after, before, end, end.copy(), winSize=(15, 15), maxLevel=4)
    is_good = (is_found[:, 0] == 1) & (np.abs(back - start).reshape(-1, 2).max(axis=1) < 0.5)
    return start.reshape(-1, 2)[is_good], end.reshape(-1, 2)[is_good]


def _rotation(before: np.ndarray, after: np.ndarray, travel: np.ndarray) -> np.ndarray:
    """The rotation vector in the base frame. Reweighting leaves out other traffic."""
    normals = np.cross(travel, before)
    design, target = np.cross(after, normals), -(normals * after).sum(axis=1)
    weights = np.ones(len(target))
    for _ in range(8):
        rotation = np.linalg.lstsq(design * weights[:, None], target * weights, rcond=None)[0]
        residuals = design @ rotation - target
        weights = 1 / np.hypot(residuals, 2 * np.median(np.abs(residuals)) + 1e-9)
    return rotation


def _misfit(times_s: np.ndarray, rates: np.ndarray, spans_s: np.ndarray, seen_rad: np.ndarray) -> np.ndarray:
    """For each shift, the negative log-likelihood a pair, with Laplace errors of unknown scale and bias."""
    angles_rad = np.append(0, np.cumsum(np.diff(times_s) * (rates[1:] + rates[:-1]) / 2))
    ends_rad = np.interp(spans_s + SHIFTS_S[:, None, None], times_s, angles_rad)
    residuals = ends_rad[..., 1] - ends_rad[..., 0] - seen_rad
    return np.log(np.abs(residuals - np.median(residuals, axis=1, keepdims=True)).mean(axis=1) + 1e-6)
