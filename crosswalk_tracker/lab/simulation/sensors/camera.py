"""A pinhole camera with a global shutter: sky, then ground, then scenery from far to near."""

import math

import cv2
import numpy as np

from crosswalk_tracker.lab.simulation.spec import DriveSpec
from crosswalk_tracker.lab.simulation.street import raster
from crosswalk_tracker.lab.simulation.street.road import PERIOD_M, SIGHT_M, ground_range, wave_at
from crosswalk_tracker.lab.simulation.street.scenery import SHEET
from crosswalk_tracker.lab.simulation.street.texture import HALVINGS, blotches, sample, texel_of
from crosswalk_tracker.lab.simulation.street.world import World
from crosswalk_tracker.lab.simulation.vehicle import pose
from perception_io.jit import kernel

HAZE, ZENITH, CLOUD = (236, 224, 212, 0), (222, 160, 100, 0), (250, 248, 246, 0)
SPAN = 16  # Pixels of a scanline between two exactly traced rays. The ground is nearly linear in between.
MAX_FOOTPRINT = 420  # In 1/256 texels. A pixel that covers more would alias.
NEAR_M = 0.3
NOISE_LEVELS = 7


class Camera:
    def __init__(self, spec: DriveSpec, world: World, rng: np.random.Generator) -> None:
        self.width, self.height = spec.width, spec.height
        self.focal_px = spec.width / 2 / math.tan(math.radians(spec.hfov_deg) / 2)
        tilt, pan = np.radians(rng.uniform((0, -1), (4, 1)))
        behind_windscreen = pose((0.8, rng.uniform(-0.2, 0.2), rng.uniform(1.35, 1.7)), 0, tilt, pan)
        self.base_from_sensor = behind_windscreen @ pose((0, 0, 0), -math.pi / 2, 0, -math.pi / 2)
        self._world = world
        self._haze = int(raster.pack(np.multiply(HAZE, spec.daylight)))
        self._sky = self._paint_sky(spec.daylight, rng)
        self._noise = rng.integers(NOISE_LEVELS, size=(spec.height + 64, spec.width + 64, 3), dtype=np.uint8)
        self._canvas = np.empty((spec.height, spec.width), np.uint32)

    def _paint_sky(self, daylight: float, rng: np.random.Generator) -> np.ndarray:
        """Twice the picture's size, with the horizon across the middle."""
        up = np.clip(np.linspace(1, -1, 256) * self.height / self.focal_px * 2.2 - 0.1, 0, 1)[:, None, None]
        cloud = np.sum([blotches(rng, (256, 256), (size, 2 * size)) * size / 20 for size in (16, 8, 4, 2)], 0)
        cover = np.clip(cloud[..., None] * 0.6 - 0.1, 0, 1) * np.minimum(3 * up, 1)
        sky = (1 - cover) * ((1 - up) * HAZE + up * ZENITH) + cover * CLOUD
        pixels = raster.channels(raster.pack(sky * daylight))
        return cv2.resize(pixels, (2 * self.width, 2 * self.height)).view(np.uint32)

    def render(self, world_from_base: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A height x width x 3 BGR picture."""
        view, world, canvas = world_from_base @ self.base_from_sensor, self._world, self._canvas
        top = int(np.clip(self.height / 2 - self.focal_px * view[2, 2], 0, self.height))
        left = int(np.clip(self.width / 2 - self.focal_px * view[1, 2], 0, self.width))
        canvas[:] = self._sky[top : top + self.height, left : left + self.width, 0]
        _draw_ground(canvas, view, self.focal_px, world.road.shape, world.texture, self._haze)

        anchors = world.scenery.anchors  # The street repeats, so each thing is shifted into sight.
        shifts = np.ceil((view[0, 3] + SIGHT_M - anchors[:, 0]) / PERIOD_M - 1) * PERIOD_M
        away = np.hypot(anchors[:, 0] + shifts - view[0, 3], anchors[:, 1] - view[1, 3]) + anchors[:, 2]
        scenery = (*world.scenery[:3], shifts, world.road.grade)
        _draw_scenery(canvas, view, self.focal_px, scenery, np.argsort(-away, kind="stable"), self._haze)

        pixels = cv2.cvtColor(raster.channels(canvas), cv2.COLOR_BGRA2BGR)
        top, left = rng.integers(64, size=2)
        return cv2.add(pixels, self._noise[top : top + self.height, left : left + self.width], pixels)


@kernel(fastmath=True)
def _haze_share(depth_m: float) -> int:
    return int(256 * min(depth_m / SIGHT_M, 1.0) ** 2)


@kernel
def _halvings(footprint: int) -> int:
    """How often to halve the texture for a pixel that covers `footprint` / 256 texels."""
    halvings = 0
    while halvings < HALVINGS and footprint > MAX_FOOTPRINT << halvings:
        halvings += 1
    return halvings


@kernel(fastmath=True)
def _draw_ground(
    canvas: np.ndarray, view: np.ndarray, focal_px: float, shape: tuple, ripmap: np.ndarray, haze: int
) -> None:
    height, width = canvas.shape
    spans, wide_haze = (width + SPAN - 1) // SPAN, raster.spread(haze)
    hits, below = np.empty((spans + 1, 3), np.int64), np.empty((spans + 1, 3), np.int64)
    for v in range(height, -1, -1):  # One below the picture tells how much the last scanline covers.
        hits, below = below, hits
        down, clearest = (v + 0.5 - height / 2) / focal_px, 256
        for node in range(spans + 1):
            right = (node * SPAN + 0.5 - width / 2) / focal_px
            along_x = view[0, 0] * right + view[0, 1] * down + view[0, 2]
            along_y = view[1, 0] * right + view[1, 1] * down + view[1, 2]
            along_z = view[2, 0] * right + view[2, 1] * down + view[2, 2]
            depth = min(ground_range(shape, view[0, 3], view[2, 3], along_x, along_z), SIGHT_M)
            x, y = view[0, 3] + along_x * depth, view[1, 3] + along_y * depth
            hits[node, 0], hits[node, 1] = texel_of(x, y - wave_at(shape[0], 0, x)[0])
            hits[node, 2] = _haze_share(depth)
            clearest = min(clearest, hits[node, 2])
        if clearest == 256:
            return
        for span in range(spans if v < height else 0):
            along, across, hazy = hits[span, 0], hits[span, 1], hits[span, 2]
            along_step, across_step = hits[span + 1, 0] - along, hits[span + 1, 1] - across
            row_halvings = _halvings(max(abs(along - below[span, 0]), abs(along_step) // SPAN))
            column_halvings = _halvings(max(abs(across - below[span, 1]), abs(across_step) // SPAN))
            for i in range(min(SPAN, width - span * SPAN) if hazy < 256 else 0):
                at = along + along_step * i // SPAN, across + across_step * i // SPAN
                wide = sample(ripmap, at[0], at[1], row_halvings, column_halvings)
                wide = raster.mix(wide, wide_haze, hazy)
                canvas[np.uint64(v), np.uint64(span * SPAN + i)] = raster.squeeze(wide)


@kernel(fastmath=True)
def _draw_scenery(
    canvas: np.ndarray, view: np.ndarray, focal_px: float, scenery: tuple, order: np.ndarray, haze: int
) -> None:
    quads, colours, kinds, shifts, grade = scenery
    height, width = canvas.shape
    seen, corners, spans = np.empty((4, 3)), np.empty((8, 2)), raster.new_spans(height)
    for quad in order:
        for i in range(4):
            x = quads[quad, i, 0] + shifts[quad] - view[0, 3]
            y, z = quads[quad, i, 1] - view[1, 3], quads[quad, i, 2] + grade * shifts[quad] - view[2, 3]
            for axis in range(3):
                seen[i, axis] = view[0, axis] * x + view[1, axis] * y + view[2, axis] * z

        count = 0
        for i in range(4):  # Cut off what lies behind the lens.
            j = (i + 1) % 4
            if seen[i, 2] >= NEAR_M:
                corners[count, 0], corners[count, 1] = seen[i, 0] / seen[i, 2], seen[i, 1] / seen[i, 2]
                count += 1
            if (seen[i, 2] >= NEAR_M) != (seen[j, 2] >= NEAR_M):
                share = (NEAR_M - seen[i, 2]) / (seen[j, 2] - seen[i, 2])
                for axis in range(2):
                    corners[count, axis] = (seen[i, axis] + share * (seen[j, axis] - seen[i, axis])) / NEAR_M
                count += 1

        area, leftmost, rightmost = 0.0, 1e9, -1e9
        for i in range(count):
            j = i - 1 if i else count - 1
            area += corners[i, 0] * corners[j, 1] - corners[j, 0] * corners[i, 1]
            leftmost, rightmost = min(leftmost, corners[i, 0]), max(rightmost, corners[i, 0])
        if (area > 0 or kinds[quad] == SHEET) and max(leftmost, -rightmost) * focal_px < width / 2:
            for i in range(count):
                corners[i, 0] = corners[i, 0] * focal_px + width / 2
                corners[i, 1] = corners[i, 1] * focal_px + height / 2
            hazy = _haze_share((seen[0, 2] + seen[2, 2]) / 2)
            colour = raster.squeeze(raster.mix(raster.spread(colours[quad]), raster.spread(haze), hazy))
            raster.fill_convex(canvas, corners, count, colour, spans)
