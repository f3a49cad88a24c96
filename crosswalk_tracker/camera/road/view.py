"""Which scanlines of a frame show road, and where on that road a crossing would have been found."""

import math

import numpy as np

from crosswalk_tracker.camera.road.ground import Ground
from crosswalk_tracker.camera.road.health import BLACK, WHITE
from crosswalk_tracker.camera.stripes.picture import Picture
from crosswalk_tracker.core.observation import View
from perception_io.errors import InputError

ABOVE_HORIZON_RAD = 0.025
"""Pitching and a rising road can lift distant paint this far above the expected horizon."""
DEPTH_M, DEPTH_SCANLINES = 3.0, 6.0
PERIOD_M, PERIOD_COLUMNS = 0.9, 8.0
"""A small crossing, and the size in the picture at which it is found reliably."""
MAX_BEARING_RAD = 0.5
MAX_TURN_RAD = 0.6
"""Further to the side, or turned further from the line of sight, stripes lie too flat in the image."""
UNDER_CAR = 0.75  # The shade under a vehicle is darker than this share of the road before it, even in haze.
ROUGH = 0.06  # Asphalt, in sun or in shade, changes by less than this share from one sample to the next.

_BEARINGS = np.linspace(-0.6, 0.6, 13)
_LANE_M = np.array([-0.7, -0.5, -0.25, 0, 0.25, 0.5, 0.7, -2.0, -1.4, 1.4, 2.0])
_BETWEEN_WHEELS = 7  # How many of these offsets, from the first, lie between the wheels.
_STEPS = np.linspace(0, 1, 32)


def top_scanline(ground: Ground) -> int:
    """The first frame scanline that can show road."""
    u, v = ground.to_pixels(np.array(1e4), 1e4 * _BEARINGS).T
    v = v[(u >= 0) & (u < ground.camera.width)]
    top = v.min() - (ABOVE_HORIZON_RAD + 2 * ground.pitch_sigma_rad) * ground.focal_px if len(v) else 0
    if top > ground.camera.height - 16:
        raise InputError("the camera looks above the road: check the pitch of its mount")
    return max(0, int(top))


def view_of(picture: Picture, ground: Ground, pitch_rad: float, hidden_m: float) -> View:
    """The sector that is resolved well enough, as far as the lane ahead is in the picture, lit and free."""
    focal_v, focal_u = ground.focal_px / picture.scale_v, ground.focal_px / picture.scale_u
    # Solves scanlines = focal * height * (1 / x - 1 / (x + depth)) for x.
    root_m = math.sqrt(DEPTH_M**2 / 4 + focal_v * ground.height_m * DEPTH_M / DEPTH_SCANLINES)
    resolved_m = min(root_m - DEPTH_M / 2, focal_u * PERIOD_M / PERIOD_COLUMNS)

    # Evenly spaced in the picture, and past the resolved range so that a vehicle there shows its body.
    start_m = max(min(hidden_m, resolved_m / 2), 1.0)
    ranges_m = 1 / (1 / start_m + _STEPS * (0.4 / resolved_m - 1 / start_m))
    pixels = ground.to_pixels(ranges_m[:, None], _LANE_M, pitch_rad)
    u, v = pixels[..., 0] / picture.scale_u, (pixels[..., 1] - picture.top_px) / picture.scale_v
    imaged = (u >= 0) & (u < picture.grey.shape[1]) & (v >= 0) & (v < picture.grey.shape[0])
    grey = picture.grey[np.where(imaged, v, 0).astype(int), np.where(imaged, u, 0).astype(int)] * imaged
    first = int(imaged[:, :_BETWEEN_WHEELS].all(axis=1).argmax())
    grey, ranges_m = grey[first:], ranges_m[first:]

    # One bad range is paint in the sun or a gutter; two in succession could hide a crossing.
    unlit = ((grey > BLACK) & (grey < WHITE)).sum(axis=1) < 4
    lit = _first_set(unlit[:-1] & unlit[1:])
    if lit < 5 or ranges_m[0] >= resolved_m:
        raise InputError("the road ahead is too dark, too bright or out of the picture")
    # Of the samples between the wheels, a dark one is road even where there is paint.
    free = _first_blocked(np.sort(grey[:, :_BETWEEN_WHEELS], axis=1)[:, 2] + 1.0)
    near_m, far_m = ranges_m[0], min(resolved_m, ranges_m[min(lit, free)])

    half_rad = min(MAX_BEARING_RAD, math.atan(ground.camera.width / 2 / ground.focal_px))
    yaw_rad, (x_m, y_m) = ground.yaw_rad, ground.base_from_ground[:2, 3]
    ahead_m = x_m * math.cos(yaw_rad) + y_m * math.sin(yaw_rad)
    near_m, far_m = (max(0.0, float(range_m + ahead_m)) for range_m in (near_m, far_m))
    return View(near_m, far_m, yaw_rad - half_rad, yaw_rad + half_rad, MAX_TURN_RAD)


def _first_blocked(road: np.ndarray) -> int:
    """The sample at which a vehicle stands, or else the last, given the lane's grey from near to far.

    A vehicle starts with dark shade, then looks rough and unlike the road. A shadow is followed by road.
    """
    changes = np.abs(road[1:] - road[:-1]) / road[1:]
    if np.count_nonzero(changes > 2 * ROUGH) > len(changes) / 2:
        return 0  # So near that its shade lies below the first sample.
    usual = np.cumsum(road) / np.arange(1, len(road) + 1)
    for start in np.flatnonzero(road[1:-3] < UNDER_CAR * usual[:-4])[:1] + 1:
        like_road = np.abs(road[start:] / usual[start - 1] - 1) < 2 * ROUGH
        if like_road.mean() < 0.4 and changes[start:].mean() > ROUGH:
            return int(start)
    return len(road) - 1


def _first_set(flags: np.ndarray) -> int:
    """The index of the first flag that is set, or else their number."""
    return int(flags.argmax()) if flags.any() else len(flags)
