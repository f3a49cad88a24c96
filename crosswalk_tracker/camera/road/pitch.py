"""Pitch from the vanishing point of lines that are parallel on the road.

Mapped onto a plane that is wrong by the pitch p, a line with direction t (metres left per metre ahead) that
passes the camera at the offset y appears with the direction t + p * y / height. So p is the slope of a
regression of direction on offset. A bend adds curvature * distance, which is fitted too.
"""

import math
from dataclasses import dataclass

import numpy as np

from crosswalk_tracker.camera.road.ground import Ground
from crosswalk_tracker.camera.stripes.crossing import Crosswalk
from crosswalk_tracker.camera.stripes.picture import Picture

LOOSE_PITCH_RAD = 0.04  # What braking and a change of grade can do together.
PAINT_SIGMA_RAD = 0.003  # How parallel painted lines are.
END_SIGMA_PX = 0.5
CURVATURE_SIGMA = 0.004  # Per metre: a bend of 250 m radius.
MIN_LANE_SCANLINES = 12
LANE_BLUR_SCANLINES = 1.0
MAX_LINE_M = 0.45
MAX_OFFSET_M = 9.0
LANE_SIGMA_RAD = 0.0025
"""Lanes widen and narrow, and show the slope beside the vehicle rather than that up to the crossing."""
SLOPE_CHANGE_PER_M = 0.0005
"""Crossings lie at junctions, where the other road's camber of 1 to 2 degrees begins."""
BLURRED_SCANLINES = 5.0  # A stripe this short is all ends, and blur leaves nothing of its direction.


@dataclass(frozen=True)
class Pitch:
    """How much more the road rises ahead than the assumed plane does."""

    rad: float
    sigma_rad: float

    def fused(self, measured: "Pitch | None") -> "Pitch":
        """Combine two estimates. Where they contradict each other, both are trusted less."""
        if measured is None:
            return self
        variance = self.sigma_rad**2 + measured.sigma_rad**2
        gain, surprise = self.sigma_rad**2 / variance, (measured.rad - self.rad) ** 2 / variance
        sigma = (gain * measured.sigma_rad**2 * max(1.0, surprise / 2)) ** 0.5
        return Pitch(self.rad + gain * (measured.rad - self.rad), sigma)


def from_lanes(
    stripes: np.ndarray, crosswalks: list[Crosswalk], picture: Picture, ground: Ground, hidden_m: float
) -> Pitch | None:
    """From the long, narrow stripes that run along the road: lane lines and kerbs."""
    stripes = stripes.compress(stripes["bottom"] - stripes["top"] >= MIN_LANE_SCANLINES)
    v = np.array([stripes["top"], stripes["bottom"]])
    ends_px = picture.to_frame(stripes["u"] + stripes["slope"] * v, v)
    sight = ground.to_sight(ends_px)
    offset, direction = _lines(sight)
    far, near = sight[..., 1]
    width, slack = stripes["width"] * picture.scale_u / ground.focal_px, 2 * ground.pitch_sigma_rad
    # Keep those in range, long, narrow, near the vehicle and roughly ahead, at any likely pitch.
    lanes = (far > ground.height_m / 50 - slack) & (far < ground.height_m / max(hidden_m, 1) + slack)
    lanes &= (near > 1.15 * far) & (width < MAX_LINE_M / ground.height_m * ((far + near) / 2 + slack))
    lanes &= np.abs(offset) < MAX_OFFSET_M / ground.height_m
    lanes &= np.abs(direction) < 0.3 + np.abs(offset) * slack
    for crosswalk in crosswalks:  # Their stripes are measured better by `from_stripes`.
        top, bottom = crosswalk.ends_px[0, :, 1].min(), crosswalk.ends_px[1, :, 1].max()
        margin = (bottom - top) / 2
        lanes &= (ends_px[0, :, 1] < top - margin) | (ends_px[1, :, 1] > bottom + margin)
    if np.count_nonzero(lanes) < 2:
        return None
    # The pyramid finds a line up to three times, which is not three measurements.
    found = _regress(sight[:, lanes], ground, direction_sigma=0.1, curvature_sigma=CURVATURE_SIGMA, repeats=3)
    # Blur straightens every line alike, so that error falls only with the length of the best two.
    blur_rad = np.sort((LANE_BLUR_SCANLINES * np.abs(far + near) / 2 / (v[1] - v[0]))[lanes])[1]
    return Pitch(found.rad, math.hypot(found.sigma_rad, LANE_SIGMA_RAD, blur_rad))


def from_stripes(sight: np.ndarray, scanlines: float, ground: Ground) -> Pitch:
    """From a crossing's own stripes, which are straight and may point anywhere.

    They show the slope where they lie. The further away that is, the less it says about the road in between.
    """
    found = _regress(sight, ground, direction_sigma=3.0, curvature_sigma=1e-6, repeats=2)
    down = max(sight[1, sight.shape[1] // 2, 1] + found.rad, 0.02)
    change_rad = SLOPE_CHANGE_PER_M * ground.height_m / down
    blur_rad = down * (BLURRED_SCANLINES / scanlines) ** 2
    return Pitch(found.rad, math.hypot(found.sigma_rad, change_rad, blur_rad))


def _lines(sight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Offset / height, and direction, of lines given as their far and near ends from `Ground.to_sight`."""
    (far_left, near_left), (far, near) = sight[..., 0], sight[..., 1]
    offset = (near_left - far_left) / np.maximum(near - far, 1e-4)
    return offset, far_left - offset * far


def _regress(
    sight: np.ndarray, ground: Ground, direction_sigma: float, curvature_sigma: float, repeats: int
) -> Pitch:
    offset, direction = _lines(sight)
    far, near = sight[..., 1]
    lever = (near + far) / np.maximum(near - far, 1e-4)
    variance = (END_SIGMA_PX / ground.focal_px) ** 2 * (1 + offset**2) * (1 + lever**2) + PAINT_SIGMA_RAD**2
    design = np.array([offset, np.ones(len(offset)), 2 * ground.height_m / np.maximum(near + far, 0.01)])
    loose_rad = max(LOOSE_PITCH_RAD, ground.pitch_sigma_rad)
    prior = repeats * np.diag([loose_rad**-2, direction_sigma**-2, curvature_sigma**-2])

    residual = direction - np.sort(direction)[len(direction) // 2]
    for tolerance in (1.5 * loose_rad, 0.5 * loose_rad, 0.007, 0.0):  # Narrowing, so that arrows drop out.
        allowed = variance + tolerance**2
        agreement = (1 + residual**2 / (6 * allowed)) ** -2
        weighted = design * (agreement / allowed)
        covariance = np.linalg.inv(weighted @ design.T + prior)
        fit = covariance @ (weighted @ direction)
        residual = direction - fit @ design
    # Any two lines meet somewhere: with few in agreement and others against, the fit may be chance.
    inflation = max(1.0, len(direction) / max(float(agreement.sum()), 1e-3) - 0.3)
    return Pitch(float(fit[0]), math.sqrt(repeats * covariance[0, 0]) * inflation)
