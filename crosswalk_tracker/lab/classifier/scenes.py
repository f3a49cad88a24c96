"""Generated pictures with exact labels: whole streets, and sketches of markings that the streets lack."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from crosswalk_tracker.core.zebra import GAP_M, MIN_DEPTH_M, STRIPE_M
from crosswalk_tracker.lab.evaluation.labels import Label
from crosswalk_tracker.lab.simulation.drive import Drive
from crosswalk_tracker.lab.simulation.spec import DriveSpec
from crosswalk_tracker.lab.simulation.street.markings import arrow, bar, lettering
from perception_io.messages.calibration import CameraModel
from perception_io.messages.transforms import OPTICAL, pose_matrix

Scene = tuple[np.ndarray, Label]
Shapes = list[np.ndarray]
WIDTH, HEIGHT = 960, 540
NEAR_M = 1.0
MIN_LABEL_SCANLINES = 3


def street(seed: int, views: int) -> Iterator[Scene]:
    """One generated street from random places, heights and directions."""
    rng = np.random.default_rng(seed)
    spec = DriveSpec.varied(seed, width=WIDTH, height=HEIGHT, lidar_hz=0, speed_kmh=36, duration_s=20)
    drive, camera = Drive(seed, spec), CameraModel.from_fov(WIDTH, HEIGHT, spec.hfov_deg)
    outlines = [crossing.outline for crossing in drive.world.crossings]
    for _ in range(views):
        anywhere = rng.random() < 0.6
        x_m = rng.uniform(0, 170) if anywhere else rng.choice(spec.crossings_m) - rng.uniform(3, 35)
        moved = pose_matrix((0, rng.normal(0, 0.8), rng.uniform(-0.4, 1)), rng.normal(0, (0.02, 0.03, 0.15)))
        world_from_base = drive.vehicle.world_from_base(x_m / 10) @ moved
        grey = cv2.cvtColor(drive.camera.render(world_from_base, rng), cv2.COLOR_BGR2GRAY)
        yield grey, _label(_project(outlines, camera, world_from_base @ drive.camera.base_from_sensor))


def sketch(rng: np.random.Generator) -> Scene:
    """One kind of marking, worn and unevenly lit, on an empty plain."""
    camera = CameraModel.from_fov(WIDTH, HEIGHT, rng.uniform(35, 115))
    yaw = rng.normal(0, rng.choice((0.05, 0.5)))
    height_m, ahead_m = rng.uniform(1.0, 2.8), math.exp(rng.uniform(1.0, 3.2))
    position = (-ahead_m * math.cos(yaw), -ahead_m * math.sin(yaw) + rng.normal(0, 1.5), height_m)
    roll, pitch = rng.normal(0, 0.03), rng.uniform(-0.1, 0.1) + 0.5 * height_m / (ahead_m + 2)
    road_from_camera = pose_matrix(position, (roll, pitch, yaw)) @ OPTICAL
    paint, outlines = _zebra(rng) if rng.random() < 0.45 else (DECOYS[rng.integers(len(DECOYS))](rng), [])

    cover = np.zeros((camera.height, camera.width), np.uint8)
    for polygon in _project(paint, camera, road_from_camera):
        strength = 255 * rng.uniform(0.7, 1) ** rng.choice((0.2, 3))
        cv2.fillPoly(cover, [np.rint(16 * polygon).astype(np.int32)], (strength,), cv2.LINE_AA, shift=4)
    wear = np.clip(1 - rng.uniform(0, 0.5) * (1 + _blotches(rng, cover.shape, 60)), 0, 1)
    albedo = 1 + math.exp(rng.uniform(-1.7, 0.6)) / 255 * wear * cover
    light = 1 + rng.uniform(0, 0.15) * _blotches(rng, cover.shape, 12)
    light += rng.uniform(0.005, 0.06) * _blotches(rng, cover.shape, 240)
    grey = cv2.convertScaleAbs(albedo * light, alpha=rng.uniform(30, 120))
    blurred = cv2.GaussianBlur(grey, (0, 0), rng.uniform(0.4, 1.5))
    return blurred, _label(_project(outlines, camera, road_from_camera))


def _blotches(rng: np.random.Generator, shape: tuple[int, ...], cells: int) -> np.ndarray:
    return cv2.resize(rng.standard_normal((cells, cells), np.float32), shape[::-1])


def _project(shapes: Shapes, camera: CameraModel, world_from_camera: np.ndarray) -> Shapes:
    """Polygons in pixels, cut off where they pass behind the camera."""
    polygons = []
    for shape in shapes:
        corners = (shape - world_from_camera[:3, 3]) @ world_from_camera[:3, :3]
        kept = []
        for here, there in zip(corners, np.roll(corners, -1, axis=0), strict=True):
            if here[2] >= NEAR_M:
                kept.append(here)
            if (here[2] >= NEAR_M) != (there[2] >= NEAR_M):
                kept.append(here + (there - here) * (NEAR_M - here[2]) / (there[2] - here[2]))
        if kept:
            polygons.append(camera.project(np.array(kept)))
    return polygons


def _label(outlines: Shapes) -> Label:
    """Distant crossings are ignored, with a margin, as they are in labelled images."""
    label = Label(crosswalks=[], place="generated")
    for outline in outlines:
        if cv2.contourArea(outline.astype(np.float32)) > MIN_LABEL_SCANLINES * np.ptp(outline[:, 0]):
            label.crosswalks.append(outline.tolist())
        with_margin = cv2.convexHull(np.vstack([outline - 3, outline + 3]).astype(np.float32))
        label.ignore.append(with_margin[:, 0].tolist())
    return label


def _band(shapes: Shapes, period_m: float, count: int, skew: float = 0.0) -> Shapes:
    """Copies side by side, each `skew` metres further ahead for each metre to the left."""
    offsets = (np.arange(count) - (count - 1) / 2) * period_m
    return [shape + np.array([skew * offset, offset, 0]) for offset in offsets for shape in shapes]


def _zebra(rng: np.random.Generator) -> tuple[Shapes, Shapes]:
    stripe_m, depth_m = rng.triangular(STRIPE_M.least, 0.45, STRIPE_M.most), rng.uniform(MIN_DEPTH_M, 7)
    period_m = stripe_m + max(GAP_M.least, stripe_m * math.exp(rng.uniform(-0.3, 0.9)))
    count = int(rng.choice((3, 4, 5, 7, 10, 16, 24)))
    skew = rng.triangular(-0.7, 0, 0.7) * rng.choice((0.1, 1))
    half_m = ((count - 1) * period_m + stripe_m) / 2
    paint = _band([bar(0, depth_m, -stripe_m / 2, stripe_m / 2, skew)], period_m, count, skew)
    stop_line_m, ladder_m = (-rng.uniform(1, 3),), (-0.3, depth_m)
    lines_m = ((), (), stop_line_m, ladder_m)[rng.integers(4)]
    paint += [bar(line_m, line_m + 0.3, -half_m, half_m, skew) for line_m in lines_m]
    return paint, [bar(0, depth_m, -half_m, half_m, skew)]


def _lanes(rng: np.random.Generator) -> Shapes:
    """Lane lines or dashes, with an arrow or a word in each lane."""
    lane_m, count, half_m = rng.uniform(2.7, 3.8), int(rng.integers(2, 6)), rng.uniform(0.05, 0.12)
    back_m, front_m = (0, rng.uniform(2, 6)) if rng.random() < 0.4 else rng.uniform((-15, 5), (0, 25))
    line = bar(back_m, front_m, -half_m, half_m)
    size = np.array([rng.uniform(0.7, 1.4), rng.uniform(0.8, 2), 1])
    inside = [shape * size + (2.5, 0, 0) for shape in (lettering() if rng.random() < 0.2 else arrow())]
    return _band([line], lane_m, count + 1) + _band(inside, lane_m, count)


def _blocks(rng: np.random.Generator) -> Shapes:
    """Dashes or squares across the road, as at a cycle crossing or a give-way line."""
    half_m = rng.uniform(0.15, 0.35)
    block = bar(0, rng.uniform(0.2, 0.7), -half_m, half_m)
    return _band([block], 2 * half_m + rng.uniform(0.3, 0.7), int(rng.integers(4, 14)), rng.normal(0, 0.3))


def _teeth(rng: np.random.Generator) -> Shapes:
    """Give-way triangles, or the long ones on a speed hump."""
    half_m, depth_m = rng.uniform(0.2, 0.4), rng.uniform(0.5, 2.0)
    tooth = np.array([(0, 0, 0), (depth_m, half_m, 0), (depth_m, -half_m, 0)]) * (rng.choice((-1, 1)), 1, 1)
    return _band([tooth], 2 * half_m + rng.uniform(0.1, 0.6), int(rng.integers(4, 10)), rng.normal(0, 0.2))


def _bays(rng: np.random.Generator) -> Shapes:
    """Thin lines: parking bays, or hatching."""
    half_m = rng.uniform(0.04, 0.08)
    line = bar(0, rng.uniform(2, 6), -half_m, half_m)
    return _band([line], rng.uniform(0.9, 2.6), int(rng.integers(4, 10)), rng.choice((0, -1, 1)))


def _hatching(rng: np.random.Generator) -> Shapes:
    """Diagonal bars or chevrons between two lines."""
    half_m, bar_m = rng.uniform(0.8, 1.8), rng.uniform(0.3, 0.7)
    slant = rng.choice((-1, 1)) * rng.uniform(0.8, 1.5)
    starts_m = np.arange(rng.integers(4, 12)) * bar_m * rng.uniform(2.2, 4)
    halves = ((-half_m, 0.0, slant), (0.0, half_m, slant * rng.choice((1, 1, -1))))
    bars = [bar(start_m, start_m + bar_m, *half) for start_m in starts_m for half in halves]
    return bars + _band([bar(-2, starts_m[-1] + 2, -0.07, 0.07)], 2 * half_m, 2)


def _slats(rng: np.random.Generator) -> Shapes:
    """Sunlight between the shadows of a railing's bars, or a cattle grid."""
    period_m = rng.uniform(0.1, 0.25)
    half_m = period_m * rng.uniform(0.25, 0.42)
    return _band([bar(0, rng.uniform(0.8, 3), -half_m, half_m)], period_m, 30, rng.normal(0, 0.6))


def _fence(rng: np.random.Generator) -> Shapes:
    """Upright boards or posts, across the road or along it."""
    period_m, height_m, turn_rad = rng.uniform(0.12, 0.8), rng.uniform(0.5, 1.3), rng.uniform(-1.4, 1.4)
    half_m, along = period_m * rng.uniform(0.15, 0.35), np.array([math.sin(turn_rad), math.cos(turn_rad), 0])
    board = np.array([side * along + (0, 0, up) for up, side, _ in bar(0, height_m, -half_m, half_m)])
    return [board + place * period_m * along for place in range(-8, 8)]


def _word(rng: np.random.Generator) -> Shapes:
    size = np.array([rng.uniform(0.5, 1.6), rng.uniform(0.7, 1.5), 1])
    return _band([shape * size for shape in lettering()], 2.46 * size[1], int(rng.integers(1, 3)))


DECOYS = [_lanes] * 3 + [_blocks, _teeth, _bays, _hatching, _hatching, _slats, _fence, _word]
