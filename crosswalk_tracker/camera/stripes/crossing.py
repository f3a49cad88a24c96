"""An accepted group of stripes in frame pixels, with the stripes' ends measured to a fraction of a pixel."""

from dataclasses import dataclass

import cv2
import numpy as np

from crosswalk_tracker.camera.stripes.groups import DARK
from crosswalk_tracker.camera.stripes.picture import Picture

_ALONG = np.linspace(0, 1, 15)
_ACROSS = np.array([-0.07, 0, 0.07, -0.5, -0.45, 0.45, 0.5])
"""In periods from the centre line: three samples of paint and four of the gaps."""
_PAINT_AND_GAP = np.array([[1 / 3] * 3 + [0] * 4, [0] * 3 + [1 / 4] * 4]).T
BLUR_ROWS = 3.0
"""An edge has faded this many rows away."""
_MIDDLE = np.linspace(-0.28, 0.28, 8)
"""Of a stripe's length, about its centre."""
_PERIOD = (np.arange(8) - 3.5) / 8
_WAVE = np.exp(2j * np.pi * _PERIOD)


@dataclass(frozen=True)
class Crosswalk:
    """Arrays are indexed by end (far, near) and then by stripe, from left to right."""

    score: float
    ends_px: np.ndarray
    """2 x N x 2: where each stripe's centre line ends."""
    periods_px: np.ndarray
    """2 x N: the period along the image row there."""
    places: np.ndarray
    """N: each stripe's number, with gaps where stripes are missing."""
    duty: float
    rows: float
    """A typical stripe's length, in the rows of the picture that it was measured in."""
    on_road: np.ndarray
    """2 x N: the paint stops there and the road goes on, so this is the stripe's true end."""
    on_line: np.ndarray
    """2 x N: something as bright as paint follows instead: a line across the road, or a pale bonnet."""

    @property
    def fan(self) -> float:
        """How much more each stripe leans than the one before it. Upright things have none."""
        columns, rows = (self.ends_px[1] - self.ends_px[0]).T
        steps = np.diff(columns / np.maximum(rows, 1)) / np.maximum(np.diff(self.places), 1)
        return float(np.sort(steps)[len(steps) // 2])

    @property
    def polygon_px(self) -> np.ndarray:
        """The outline, from the outer edge of the first stripe to that of the last."""
        outline = self.ends_px.copy()
        outline[:, [0, -1], 0] += self.periods_px[:, [0, -1]] * (-self.duty / 2, self.duty / 2)
        return np.concatenate([outline[0], outline[1, ::-1]])


def measure(bars: np.ndarray, picture: Picture, score: float) -> Crosswalk:
    """Find where the contrast of each stripe of one group falls to half."""
    ends = np.stack([bars["top"], bars["bottom"]])
    height = ends[1] - ends[0]
    outside = np.maximum(BLUR_ROWS, height / 8)
    inside = np.minimum(outside, height / 2)
    outward = np.array([[-1.0], [1.0]])
    first, reach = ends - outward * inside, outward * (inside + outside)
    levels = _sample(bars, picture, first[..., None] + reach[..., None] * _ALONG, _ACROSS) @ _PAINT_AND_GAP
    gap, step = levels[..., 1], levels[..., 0] - levels[..., 1]

    full = np.maximum(step[..., :3].sum(-1) / 3, 1)
    painted = np.minimum(np.maximum(step / full[..., None], -0.2), 1.2)
    rest = painted[..., -3:].sum(-1) / 3
    stops = (np.abs(rest) < 0.35) & (full > 0.4 * bars["contrast"] * (bars["road"] + DARK))
    stops &= (first + reach > -0.5) & (first + reach < len(picture.grey) - 0.5)
    share = (painted.sum(-1) - 0.5 - (len(_ALONG) - 0.5) * rest) / (
        (len(_ALONG) - 1) * np.maximum(1 - rest, 0.5)
    )
    ends = np.where(stops, first + reach * np.clip(share, 0, 1), ends)
    rise = (gap[..., -3:].sum(-1) - gap[..., :3].sum(-1)) / (3 * full)
    return Crosswalk(
        score,
        picture.to_frame(_centres(bars, picture, ends), ends),
        (bars["period"] + bars["fan"] * ends) * picture.scale_u,
        bars["place"],
        float(bars["duty"].mean()),
        float(np.sort(height)[len(height) // 2]),
        on_road=stops & (np.abs(rise) < 0.35),
        on_line=stops & (rise >= 0.35) & (rise < 1.3),
    )


def _centres(bars: np.ndarray, picture: Picture, ends: np.ndarray) -> np.ndarray:
    """The columns of each stripe's two ends, on a line that is fitted to its middle part only.

    Blur makes a stripe look more upright towards its ends, which would pass for a rising road.
    """
    v = ((ends[0] + ends[1]) / 2)[:, None] + (ends[1] - ends[0])[:, None] * _MIDDLE
    waves = _sample(bars, picture, v, _PERIOD) @ _WAVE
    mean = waves.sum(axis=1) + 1e-6
    # Rows count by their contrast, so worn ones hardly do.
    trend = (waves / mean[:, None]).imag @ _MIDDLE / _MIDDLE.var()
    phases = np.clip(np.angle(mean) + np.array([[-0.5], [0.5]]) * trend, -1, 1)
    columns = (bars["period"] + bars["fan"] * ends.mean(axis=0)) / (2 * np.pi)
    return bars["u"] + bars["slope"] * ends + phases * columns


def _sample(bars: np.ndarray, picture: Picture, v: np.ndarray, across: np.ndarray) -> np.ndarray:
    """Grey levels in the rows `v` (..., bars, samples), at `across` periods from each centre line."""
    u, slope, period, fan = (bars[name][:, None, None] for name in ("u", "slope", "period", "fan"))
    u = u + period * across + (slope + fan * across) * v[..., None]
    columns, rows = np.empty((2, *u.shape), np.float32)
    columns[:], rows[:] = u, v[..., None]
    flat = (-1, u.shape[-2] * len(across))
    grey = cv2.remap(
        picture.grey, columns.reshape(flat), rows.reshape(flat), cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE
    )
    return grey.reshape(u.shape)
