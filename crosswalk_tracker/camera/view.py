"""Which rows of a frame show road, and where on that road a crossing would have been found."""

import math

import numpy as np

from crosswalk_tracker.camera.ground import Ground
from crosswalk_tracker.camera.health import BLACK, WHITE
from crosswalk_tracker.camera.pyramid import Picture
from crosswalk_tracker.observation import View
from perception_io.errors import InputError

ABOVE_HORIZON_RAD = 0.03
"""Unknown pitch and a rising road can lift distant paint this far above the expected horizon."""
DEPTH_M, DEPTH_ROWS = 3.0, 6.0
PERIOD_M, PERIOD_COLUMNS = 0.9, 8.0
"""A small crossing, and the size in the picture at which it is found reliably."""
MAX_BEARING_RAD = 0.5
"""Further to the side, stripes lie too flat in the image."""
_BEARINGS = np.linspace(-0.6, 0.6, 25)
_CORRIDOR_M = np.linspace(-2.0, 2.0, 9)


def top_row(ground: Ground) -> int:
    """The first frame row that can show road."""
    u, v = ground.to_pixels(np.array(1e4), 1e4 * _BEARINGS).T
    v = v[(u >= 0) & (u < ground.camera.width)]
    row = v.min() - ABOVE_HORIZON_RAD * ground.focal_px if len(v) else 0
    if row > ground.camera.height - 16:
        raise InputError("the camera looks above the road: check the pitch of its mount")
    return max(0, int(row))


def view_of(picture: Picture, ground: Ground, hidden_m: float) -> View:
    """The sector that is resolved well enough, as far as the road straight ahead is lit and in the picture."""
    focal_rows, focal_columns = ground.focal_px / picture.scale_v, ground.focal_px / picture.scale_u
    # Solves rows = focal * height * (1 / x - 1 / (x + depth)) for x.
    far_m = math.sqrt(DEPTH_M**2 / 4 + focal_rows * ground.height_m * DEPTH_M / DEPTH_ROWS) - DEPTH_M / 2
    far_m = min(far_m, focal_columns * PERIOD_M / PERIOD_COLUMNS)

    ranges_m = np.linspace(2.0, far_m, 32)
    pixels = np.nan_to_num(ground.to_pixels(ranges_m[:, None], _CORRIDOR_M), nan=-1e6)
    u, v = pixels[..., 0] / picture.scale_u, (pixels[..., 1] - picture.top_px) / picture.scale_v
    height, width = picture.grey.shape
    imaged = (u >= 0) & (u < width) & (v >= 0) & (v < height)
    grey = picture.grey[(v * imaged).astype(int), (u * imaged).astype(int)]
    usable = 2 * (imaged & (grey > BLACK) & (grey < WHITE)).sum(axis=1) > len(_CORRIDOR_M)

    first = int(
        ((2 * imaged.sum(axis=1) > len(_CORRIDOR_M)) & (ranges_m >= min(hidden_m, far_m / 2))).argmax()
    )
    # One bad range is paint in the sun or a gutter; two in a row could hide a crossing.
    lost = np.flatnonzero(~usable[first:-1] & ~usable[first + 1 :])
    last = first + lost[0] - 1 if len(lost) else len(ranges_m) - 1
    if last <= first:
        raise InputError("the road ahead is too dark, too bright or out of the picture")

    half_rad = min(MAX_BEARING_RAD, math.atan(ground.camera.width / 2 / ground.focal_px))
    yaw_rad = ground.yaw_rad
    ahead_m = ground.base_from_ground[0, 3] * math.cos(yaw_rad) + ground.base_from_ground[1, 3] * math.sin(
        yaw_rad
    )
    near_m, far_m = (max(0.0, float(ranges_m[index] + ahead_m)) for index in (first, last))
    return View(near_m, far_m, yaw_rad - half_rad, yaw_rad + half_rad)
