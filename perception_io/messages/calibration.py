"""The camera model, and reading it from `sensor_msgs/CameraInfo`."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from perception_io.errors import InputError, unknown_name

MODELS = {
    "": "plumb_bob",
    "none": "plumb_bob",
    "plumb_bob": "plumb_bob",
    "radtan": "plumb_bob",
    "rational_polynomial": "rational_polynomial",
    "equidistant": "equidistant",
    "fisheye": "equidistant",
}
WIDEST_PINHOLE_RAD = math.radians(85)
WIDEST_FISHEYE_RAD = math.radians(115)
TANGENTIAL_ROUNDS = 4  # Real tangential terms are about 1e-3, so each round gains two digits.


@dataclass(frozen=True, eq=False)
class CameraModel:
    """Maps between pixels and directions in the optical frame (z forward, x right, y down)."""

    width: int
    height: int
    matrix: np.ndarray
    """3 x 3, ROS's K."""
    model: str = "plumb_bob"
    distortion: tuple[float, ...] = ()
    """In OpenCV's order: k1 k2 p1 p2 k3 k4 k5 k6, or k1 to k4 for `equidistant`."""

    def __post_init__(self) -> None:
        matrix = np.array(self.matrix, np.float64).reshape(3, 3)
        distortion = tuple(float(value) for value in self.distortion) if np.any(self.distortion) else ()
        name = self.model.strip().lower()
        if not (np.isfinite(matrix).all() and np.isfinite(distortion).all()):
            raise InputError("the calibration has numbers that are not finite")
        if matrix[0, 0] <= 0 or matrix[1, 1] <= 0:
            raise InputError("the camera is not calibrated: its matrix K has no positive focal length")
        if self.width < 1 or self.height < 1:
            raise InputError(f"the calibration is for an image of {self.width} x {self.height}")
        if name not in MODELS and distortion:
            raise unknown_name("distortion model", self.model, set(MODELS.values()))
        model = MODELS.get(name, "plumb_bob")
        if any(distortion[4 if model == "equidistant" else 8 :]):
            raise InputError(f"the calibration has {len(distortion)} distortion terms, too many for {model}")
        for field, value in (("matrix", matrix), ("model", model), ("distortion", distortion)):
            object.__setattr__(self, field, value)

    @classmethod
    def from_fov(cls, width: int, height: int, hfov_deg: float) -> "CameraModel":
        """An ideal pinhole with this horizontal field of view."""
        if not 1 <= hfov_deg < 170:
            raise InputError(f"the horizontal field of view is {hfov_deg:g} degrees; it must be 1 to 170")
        focal_px = width / 2 / math.tan(math.radians(hfov_deg) / 2)
        matrix = [[focal_px, 0, (width - 1) / 2], [0, focal_px, (height - 1) / 2], [0, 0, 1]]
        return cls(width, height, np.array(matrix))

    def for_image(self, width: int, height: int) -> "CameraModel":
        """The model of a resized image. Another aspect ratio means an unknown crop, and is refused."""
        if (width, height) == (self.width, self.height):
            return self
        one_pixel = max(self.width, self.height)  # A resized side is rounded.
        if abs(width * self.height - height * self.width) > one_pixel:
            raise InputError(
                f"the calibration is for {self.width} x {self.height} but the image is {width} x {height}, "
                "which is no resize of it; calibrate at this size, or give the crop as CameraInfo.roi"
            )
        return self._cropped(0, 0, self.width / width, self.height / height, width, height)

    def rays(self, uv: np.ndarray) -> np.ndarray:
        """N x 3 unit directions of N x 2 pixels. NaN outside the circle that the lens model covers."""
        (fx, skew, cx), (_, fy, cy), _ = self.matrix
        uv = np.asarray(uv, np.float64).reshape(-1, 2)
        y = (uv[:, 1] - cy) / fy
        distorted = ((uv[:, 0] - cx - skew * y) / fx) + 1j * y
        if self._is_ideal:
            lengths = np.sqrt(1 + np.abs(distorted) ** 2)
            return np.column_stack([distorted.real, y, np.ones_like(y)]) / lengths[:, None]
        angles_rad, radii = _profile(self.model, self._terms)
        radial = distorted
        for _ in range(TANGENTIAL_ROUNDS if self._decentring else 0):
            angle_rad = np.interp(np.abs(radial), radii, angles_rad)
            radial = distorted - self._tangential(np.tan(angle_rad) * _direction(radial))
        angle_rad = np.interp(np.abs(radial), radii, angles_rad, right=np.nan)
        across = np.sin(angle_rad) * _direction(radial)
        return np.column_stack([across.real, across.imag, np.cos(angle_rad)])

    def project(self, xyz: np.ndarray) -> np.ndarray:
        """N x 2 pixels, which may lie beyond the image's border. NaN outside the field of view."""
        xyz = np.asarray(xyz, np.float64).reshape(-1, 3)
        across = xyz[:, 0] + 1j * xyz[:, 1]
        if self._is_ideal:
            distorted = across * (1 / np.where(xyz[:, 2] > 0, xyz[:, 2], np.nan))
        else:
            angle_rad = np.arctan2(np.abs(across), xyz[:, 2])
            angle_rad[angle_rad > _profile(self.model, self._terms)[0][-1]] = np.nan
            direction = _direction(across)
            radial = _radius(self.model, self._terms, angle_rad) * direction
            distorted = radial + self._tangential(np.tan(angle_rad) * direction)
        (fx, skew, cx), (_, fy, cy), _ = self.matrix
        return np.column_stack([fx * distorted.real + skew * distorted.imag + cx, fy * distorted.imag + cy])

    def _cropped(
        self, left: int, top: int, bin_x: float, bin_y: float, width: int, height: int
    ) -> "CameraModel":
        """The model of a crop whose pixels each cover `bin_x` by `bin_y` of ours."""
        new_from_old = [[1 / bin_x, 0, (0.5 - left) / bin_x - 0.5], [0, 1 / bin_y, (0.5 - top) / bin_y - 0.5]]
        matrix = np.vstack([new_from_old, [0, 0, 1]]) @ np.vstack([self.matrix[:2], [0, 0, 1]])
        return replace(self, width=width, height=height, matrix=matrix)

    @property
    def _is_ideal(self) -> bool:
        return not self.distortion and self.model != "equidistant"

    @property
    def _terms(self) -> tuple[float, ...]:
        return (*self.distortion, *[0.0] * 8)[:8]

    @property
    def _decentring(self) -> complex:
        return 0j if self.model == "equidistant" else complex(self._terms[3], self._terms[2])

    def _tangential(self, ideal: np.ndarray) -> np.ndarray:
        """Brown's decentring shift of image-plane points x + iy: 2p|z|^2 + conj(p) z^2 with p = p2 + i p1."""
        return 2 * self._decentring * np.abs(ideal) ** 2 + self._decentring.conjugate() * ideal**2


def _radius(model: str, terms: tuple[float, ...], angle_rad: np.ndarray) -> np.ndarray:
    """How far from the principal point, in focal lengths, a ray at this angle to the axis lands."""
    if model == "equidistant":
        k1, k2, k3, k4 = terms[:4]
        square = angle_rad**2
        return angle_rad * (1 + square * (k1 + square * (k2 + square * (k3 + square * k4))))
    k1, k2, _, _, k3, k4, k5, k6 = terms
    ideal = np.tan(angle_rad)
    square = ideal**2
    numerator = 1 + square * (k1 + square * (k2 + square * k3))
    return ideal * numerator / (1 + square * (k4 + square * (k5 + square * k6)))


@lru_cache(maxsize=16)
def _profile(model: str, terms: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Angles and their radii, as far as the radius grows with the angle and so can be inverted."""
    angles_rad = np.linspace(0, WIDEST_FISHEYE_RAD if model == "equidistant" else WIDEST_PINHOLE_RAD, 4096)
    radii = _radius(model, terms, angles_rad)
    rising = np.append(np.diff(radii) > 0, False).argmin() + 1
    return angles_rad[:rising], radii[:rising]


def _direction(points: np.ndarray) -> np.ndarray:
    return points * (1 / np.maximum(np.abs(points), 1e-300))


def decode_camera_info(msg: Any, rectified: bool = False) -> CameraModel:
    """The model of the images that come with `msg`, after its region of interest and binning."""
    projection = np.reshape(msg.p, (3, 4))[:, :3]
    if rectified:
        camera = CameraModel(msg.width, msg.height, projection if projection.any() else msg.k)
    else:
        camera = CameraModel(msg.width, msg.height, msg.k, msg.distortion_model, tuple(msg.d))
    bin_x, bin_y, roi = max(msg.binning_x, 1), max(msg.binning_y, 1), msg.roi
    width, height = roi.width or msg.width, roi.height or msg.height
    return camera._cropped(roi.x_offset, roi.y_offset, bin_x, bin_y, width // bin_x, height // bin_y)
