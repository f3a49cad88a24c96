"""Pitch from the vanishing point of lines that are parallel on the road.

Mapped onto a plane that is wrong by the pitch p, a line with direction t (metres left per metre ahead) that
passes the camera at the offset y appears with the direction t + p * y / height. So p is the slope of a
regression of direction on offset. A bend adds curvature * distance, which is fitted too.
"""

from dataclasses import dataclass

import numpy as np

from crosswalk_tracker.camera.ground import Ground
from crosswalk_tracker.camera.pyramid import Picture

LOOSE_PITCH_RAD = 0.04
"""What braking and a change of grade can do together."""
PAINT_SIGMA_RAD = 0.003
"""How parallel painted lines are."""
END_SIGMA_PX = 0.5
CURVATURE_SIGMA = 0.004
"""Per metre: a bend of 250 m radius."""
MIN_LANE_ROWS = 12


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


def from_lanes(stripes: np.ndarray, picture: Picture, ground: Ground, hidden_m: float) -> Pitch | None:
    """From the long, narrow stripes that run along the road: lane lines and kerbs."""
    stripes = stripes[stripes["bottom"] - stripes["top"] >= MIN_LANE_ROWS]
    if len(stripes) < 2:
        return None
    v = np.stack([stripes["top"], stripes["bottom"]])
    sight = ground.to_sight(picture.to_frame(stripes["u"] + stripes["slope"] * v, v))
    far, near = sight[..., 1]
    width_m = (
        stripes["width"]
        * picture.scale_u
        / ground.focal_px
        * ground.height_m
        * 2
        / np.maximum(far + near, 1e-6)
    )
    lanes = (far > ground.height_m / 80) & (far < ground.height_m / max(hidden_m, 1)) & (width_m < 0.5)
    lanes &= near > 1.15 * far
    # The pyramid finds a line up to three times, which is not three measurements.
    return vanishing(sight[:, lanes], ground, direction_sigma=0.1, curvature_sigma=CURVATURE_SIGMA, repeats=3)


def from_stripes(sight: np.ndarray, ground: Ground) -> Pitch | None:
    """From a crossing's own stripes, which are straight and may point anywhere."""
    return vanishing(sight, ground, direction_sigma=3.0, curvature_sigma=1e-6, repeats=2)


def vanishing(
    sight: np.ndarray, ground: Ground, direction_sigma: float, curvature_sigma: float, repeats: int
) -> Pitch | None:
    """Robust regression over lines, given as their far and near ends in `Ground.to_sight` coordinates."""
    if sight.shape[1] < 2:
        return None
    (far_left, near_left), (far, near) = sight[..., 0], sight[..., 1]
    span = np.maximum(near - far, 1e-4)
    offset = (near_left - far_left) / span
    direction = far_left - offset * far
    end_sigma = END_SIGMA_PX / ground.focal_px * np.sqrt(1 + offset**2)
    variance = (end_sigma * (near + far) / span) ** 2 + PAINT_SIGMA_RAD**2
    distance_m = 2 * ground.height_m / np.maximum(near + far, 0.01)
    design = np.array([offset, np.ones_like(offset), distance_m])
    prior = np.diag(np.array([LOOSE_PITCH_RAD, direction_sigma, curvature_sigma]) ** -2.0)

    residual = direction - np.sort(direction)[len(direction) // 2]
    for tolerance in (0.06, 0.02, 0.007, 0.0):  # Narrowing, so that arrows and hatching drop out.
        allowed = variance + tolerance**2
        agreement = 1 / (1 + residual**2 / (6 * allowed)) ** 2
        weighted = design * (agreement / (allowed * repeats))
        covariance = np.linalg.inv(weighted @ design.T + prior)
        fit = covariance @ (weighted @ direction)
        residual = direction - fit @ design
    # Any two lines meet somewhere: with few in agreement and others against, the fit may be chance.
    doubt = max(1.0, len(direction) / max(agreement.sum(), 1e-3) - 0.3)
    return Pitch(float(fit[0]), float(covariance[0, 0] ** 0.5 * doubt))
