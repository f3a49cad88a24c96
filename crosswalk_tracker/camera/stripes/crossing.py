"""An accepted group of stripes in frame pixels, with the stripes' ends measured to a fraction of a pixel."""

from dataclasses import dataclass
from statistics import median_high

import numpy as np

from crosswalk_tracker.camera.stripes.bars import DARK, centre_at, height_of, period_at
from crosswalk_tracker.camera.stripes.picture import Picture

BLUR_SCANLINES, END_SHARE = 3.0, 1 / 8  # An end fades within these scanlines, or this share of a long stripe.
# These are in units of a stripe's step from gap to paint, and were tuned on the labelled images.
PAINTED_LIMITS = (-0.2, 1.2)  # Beyond these, a sample is a glint or a crack.
NEGLIGIBLE = 0.35  # Contrast that remains after an end, or a change in the gaps, below which there is none.
MIN_END_CONTRAST = 0.4  # An end that is fainter is too worn to measure.
MAX_LINE_STEP = 1.3  # What follows an end and is brighter than this cannot be the same paint.

_ALONG = np.linspace(0, 1, 15)  # Samples through an end, from inside the stripe to outside it.
_INSIDE, _OUTSIDE = np.s_[..., :3], np.s_[..., -3:]
_ACROSS = np.array([-0.07, 0, 0.07, -0.5, -0.45, 0.45, 0.5])  # In periods: three of paint, four of the gaps.
_PAINT_AND_GAP = np.array([[1 / 3] * 3 + [0] * 4, [0] * 3 + [1 / 4] * 4]).T
_MIDDLE = np.linspace(-0.28, 0.28, 8)  # Of a stripe's length, about its centre.
_PERIOD = (np.arange(8) - 3.5) / 8
_WAVE = np.exp(2j * np.pi * _PERIOD)


@dataclass(frozen=True)
class Crosswalk:
    """Arrays are indexed by end (far, near) and then by stripe, from left to right."""

    score: float
    ends_px: np.ndarray
    """2 x N x 2: where each stripe's centre line ends."""
    periods_px: np.ndarray
    """2 x N: the period along the scanline there."""
    places: np.ndarray
    """N: each stripe's number, with gaps where stripes are missing."""
    duty: float
    height: float
    """A typical stripe's length, in scanlines of the picture that it was measured in."""
    on_road: np.ndarray
    """2 x N: the paint stops there and the road goes on, so this is the stripe's true end."""
    on_line: np.ndarray
    """2 x N: something as bright as paint follows instead: a line across the road, or a pale bonnet."""

    @property
    def fan(self) -> float:
        """How much more each stripe leans than the one before it. Upright things have none."""
        du, dv = (self.ends_px[1] - self.ends_px[0]).T
        steps = np.diff(du / np.maximum(dv, 1)) / np.maximum(np.diff(self.places), 1)
        return median_high(steps.tolist())

    @property
    def polygon_px(self) -> np.ndarray:
        """The outline, from the outer edge of the first stripe to that of the last."""
        outline = self.ends_px.copy()
        outline[:, [0, -1], 0] += self.periods_px[:, [0, -1]] * (-self.duty / 2, self.duty / 2)
        return np.concatenate([outline[0], outline[1, ::-1]])


def measure(bars: np.ndarray, picture: Picture, score: float) -> Crosswalk:
    """Find where the contrast of each stripe of one group falls to half."""
    ends = np.stack([bars["top"], bars["bottom"]])
    height = height_of(bars)
    outside = np.maximum(BLUR_SCANLINES, height * END_SHARE)
    inside = np.minimum(outside, height / 2)
    outward = np.array([[-1.0], [1.0]])
    first, reach = ends - outward * inside, outward * (inside + outside)
    levels = _sample(bars, picture, first[..., None] + reach[..., None] * _ALONG, _ACROSS) @ _PAINT_AND_GAP
    gap, step = levels[..., 1], levels[..., 0] - levels[..., 1]

    full = np.maximum(step[_INSIDE].sum(-1) / 3, 1)
    painted = (step / full[..., None]).clip(*PAINTED_LIMITS)
    rest = painted[_OUTSIDE].sum(-1) / 3
    stops = (np.abs(rest) < NEGLIGIBLE) & (full > MIN_END_CONTRAST * bars["contrast"] * (bars["road"] + DARK))
    stops &= (first + reach > -0.5) & (first + reach < len(picture.grey) - 0.5)
    # The area under a blurred step, above the level that it falls to, tells where the sharp step was.
    area = painted.sum(-1) - 0.5 - (len(_ALONG) - 0.5) * rest
    share = area / ((len(_ALONG) - 1) * np.maximum(1 - rest, 0.5))
    ends = np.where(stops, first + reach * np.clip(share, 0, 1), ends)
    rise = (gap[_OUTSIDE].sum(-1) - gap[_INSIDE].sum(-1)) / (3 * full)
    return Crosswalk(
        score,
        picture.to_frame(_centres(bars, picture, ends), ends),
        period_at(bars, ends) * picture.scale_u,
        bars["place"],
        float(bars["duty"].mean()),
        median_high(height.tolist()),
        on_road=stops & (np.abs(rise) < NEGLIGIBLE),
        on_line=stops & (rise >= NEGLIGIBLE) & (rise < MAX_LINE_STEP),
    )


def _centres(bars: np.ndarray, picture: Picture, ends: np.ndarray) -> np.ndarray:
    """The columns of each stripe's two ends, on a line that is fitted to its middle part only.

    Blur makes a stripe look more upright towards its ends, which would pass for a rising road.
    """
    v = ((ends[0] + ends[1]) / 2)[:, None] + (ends[1] - ends[0])[:, None] * _MIDDLE
    waves = _sample(bars, picture, v, _PERIOD) @ _WAVE
    mean = waves.sum(axis=1) + 1e-6
    # Each scanline is weighted by its contrast, so worn ones have little effect.
    trend = (waves / mean[:, None]).imag @ _MIDDLE / _MIDDLE.var()
    phases = np.clip(np.angle(mean) + np.array([[-0.5], [0.5]]) * trend, -1, 1)
    columns = period_at(bars, ends.mean(axis=0)) / (2 * np.pi)
    return centre_at(bars, ends) + phases * columns


def _sample(bars: np.ndarray, picture: Picture, v: np.ndarray, across: np.ndarray) -> np.ndarray:
    """Grey levels in the scanlines `v` (..., bars, samples), at `across` periods from each centre line."""
    u, slope, period, fan = (bars[name][:, None, None] for name in ("u", "slope", "period", "fan"))
    u = u + period * across + (slope + fan * across) * v[..., None]
    maps = np.empty((2, *u.shape), np.float32)
    maps[0], maps[1] = u, v[..., None]
    map_u, map_v = maps.reshape(2, -1, u.shape[-2] * len(across))
    return picture.sample(map_u, map_v).reshape(u.shape)
