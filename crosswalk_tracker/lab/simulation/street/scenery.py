"""What stands along the street, as flat quadrilaterals that the camera, the LiDAR and the sun all see."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from crosswalk_tracker.lab.simulation.spec import DriveSpec
from crosswalk_tracker.lab.simulation.street.markings import Crossing
from crosswalk_tracker.lab.simulation.street.raster import pack
from crosswalk_tracker.lab.simulation.street.road import KERB_M, PAVEMENT_M, PERIOD_M, Road

SOLID, SHEET, DECAL = range(3)
"""A face of a closed body; a leaf or bar with two sides; a detail that only the camera sees."""

WALLS = ((150, 178, 205), (105, 125, 178), (190, 200, 208), (140, 150, 160), (160, 200, 222), (110, 135, 160))
CAR_PAINTS = ((225, 225, 222), (45, 42, 40), (50, 45, 170), (140, 85, 40), (165, 162, 158), (70, 95, 60))
GLASS, RUBBER, STEEL, WHITE = (88, 70, 54, 10), (26, 26, 26, 8), (135, 132, 128, 70), (235, 238, 238, 130)

# Corners of a box's four sides and top, anticlockwise from outside, as signs along ahead, left and up.
BOX = np.array(
    [
        [(-1, 1, 0), (-1, -1, 0), (-1, -1, 1), (-1, 1, 1)],
        [(1, -1, 0), (1, 1, 0), (1, 1, 1), (1, -1, 1)],
        [(-1, -1, 0), (1, -1, 0), (1, -1, 1), (-1, -1, 1)],
        [(1, 1, 0), (-1, 1, 0), (-1, 1, 1), (1, 1, 1)],
        [(-1, -1, 1), (1, -1, 1), (1, 1, 1), (-1, 1, 1)],
    ],
    float,
)

Part = tuple[np.ndarray, tuple[float, ...] | np.ndarray, int]
"""Quadrilaterals, their colour or colours, and their kind."""


class Scenery(NamedTuple):
    quads: np.ndarray
    """N x 4 x 3, in the world frame."""
    colours: np.ndarray
    """Packed, and already lit."""
    kinds: np.ndarray
    anchors: np.ndarray
    """N x 3: the x and y by which each thing is sorted in depth, and how far to push it back."""
    to_sun: np.ndarray


def box(size: tuple[float, float, float], at: tuple[float, float, float], taper: float = 1.0) -> np.ndarray:
    """A box standing on `at`, whose top is `taper` times as long as its base."""
    faces = BOX * (size[0] / 2, size[1] / 2, size[2])
    faces[..., 0] *= 1 + (taper - 1) * BOX[..., 2]
    return faces + at


def panels(face: np.ndarray, across: np.ndarray, up: np.ndarray, size: tuple[float, float]) -> np.ndarray:
    """A grid of patches on a face. Their middles and size are shares of its width and height."""
    middles = np.stack(np.meshgrid(across, up), axis=-1).reshape(-1, 1, 2)
    corners = middles + np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * size / 2
    u, v = corners[..., :1], corners[..., 1:]
    return (1 - v) * ((1 - u) * face[0] + u * face[1]) + v * ((1 - u) * face[3] + u * face[2])


def spaced(count: int) -> np.ndarray:
    return (np.arange(count) + 0.5) / count


def building(length_m: float, rng: np.random.Generator) -> Iterator[Part]:
    """A block 10 m deep, with windows."""
    floors = int(rng.integers(2, 6))
    wall = np.array([*WALLS[rng.integers(len(WALLS))], 75])
    faces = box((length_m, 10, 3.1 * floors + 0.5), (0, 0, -0.2))
    yield faces, wall, SOLID
    for face, width_m in ((faces[0], 10), (faces[2], length_m), (faces[3], length_m)):
        yield panels(face, spaced(1), np.array([0.015, 0.985]), (1, 0.03)), wall * 0.72, DECAL
        windows = panels(face, spaced(int(width_m / 2.6)), spaced(floors), (1.3 / width_m, 0.48 / floors))
        yield windows, np.multiply(GLASS, rng.uniform(0.8, 1.7, (len(windows), 1))), DECAL


def car(rng: np.random.Generator) -> Iterator[Part]:
    paint = (*CAR_PAINTS[rng.integers(len(CAR_PAINTS))], 35)
    for ahead in (1.35, -1.35):
        for left in (0.76, -0.76):
            yield box((0.62, 0.22, 0.45), (ahead, left, 0)), RUBBER, SOLID
    body, cabin = box((4.3, 1.78, 0.66), (0, 0, 0.26), 0.96), box((2.9, 1.6, 0.54), (-0.25, 0, 0.92), 0.58)
    yield body, paint, SOLID
    yield panels(body[0], np.array([0.13, 0.87]), np.array([0.75]), (0.2, 0.18)), (35, 30, 200, 0), DECAL
    yield panels(body[0], spaced(1), np.array([0.45]), (0.28, 0.17)), WHITE, DECAL
    yield panels(body[0], spaced(1), np.array([0.1]), (1, 0.2)), RUBBER, DECAL
    yield cabin, paint, SOLID
    for face, panes in zip(cabin, (1, 1, 2, 2), strict=False):
        yield panels(face, spaced(panes), np.array([0.48]), (0.88 / panes, 0.76)), GLASS, DECAL


def tree(rng: np.random.Generator) -> Iterator[Part]:
    radius_m, leaves = rng.uniform(1.6, 2.4), 320
    yield box((0.3, 0.3, 3.6), (0, 0, 0)), (52, 68, 88, 70), SOLID
    outward = rng.normal(size=(leaves, 3))
    outward *= rng.uniform(0.2, 1, (leaves, 1)) ** 0.4 / np.linalg.norm(outward, axis=1, keepdims=True)
    outward = outward[np.argsort(outward[:, 2])]
    axes = rng.normal(size=(leaves, 2, 3))
    axes *= 0.42 / np.linalg.norm(axes, axis=2, keepdims=True)
    quads = (outward * radius_m + (0, 0, 2.8 + radius_m))[:, None] + np.concatenate([axes, -axes], axis=1)
    green = np.array([50, rng.uniform(125, 150), rng.uniform(75, 115), 95])
    yield quads, green * (0.95 + 0.3 * outward[:, 2:]) * rng.uniform(0.85, 1.15, (leaves, 1)), SHEET


def lamp(side: int) -> Iterator[Part]:
    yield box((0.15, 0.15, 7), (0, 0, 0)), STEEL, SOLID
    yield box((0.16, 1.8, 0.12), (0, -0.85 * side, 7)), STEEL, SOLID


def railing(face: np.ndarray, bars: int, fill: float) -> Iterator[Part]:
    """Upright white bars that cover `fill` of a face, between two rails."""
    yield panels(face, spaced(bars), spaced(1), (fill / bars, 1)), WHITE, SHEET
    yield panels(face, spaced(1), np.array([0.12, 0.97]), (1, 0.06)), WHITE, SHEET


def _things(
    road: Road, crossings: list[Crossing], spec: DriveSpec, rng: np.random.Generator
) -> Iterator[tuple[Iterator[Part], float, float]]:
    """Each thing's parts, with its x and offset."""

    def is_free(x: float, margin_m: float) -> bool:
        return not any(crossing.is_near(x, margin_m) for crossing in crossings)

    kerb_m = road.half_width_m
    for side in (-1, 1):
        for x in (np.arange(11) + rng.random()) * PERIOD_M / 11:
            setback_m = kerb_m + PAVEMENT_M + rng.uniform(6.5, 9.5)
            yield building(rng.uniform(12, 17.5), rng), x, side * setback_m
        for index, x in enumerate((np.arange(16) + rng.random()) * PERIOD_M / 16):
            if index % 3 == 0:
                yield lamp(side), x, side * (kerb_m + 0.6)
            elif is_free(x, 1.5) and rng.random() < 0.8:
                yield tree(rng), x, side * (kerb_m + 1.5)
        for start in rng.uniform(0, PERIOD_M - 24, 2 * spec.decoys):
            for x in start + 3.0 * np.arange(8):
                if is_free(x, 2.0):
                    yield railing(box((3, 0, 1.15), (0, 0, KERB_M))[2], 8, 0.3), x, side * (kerb_m + 0.25)

    other_lanes = [road.lane_offset(lane) for lane in range(road.lanes) if lane != road.own_lane]
    waiting = [crossing.outline[:, 0].min() - 5.5 for crossing in crossings if rng.random() < 0.4]
    spots = [x for x in rng.permutation(28) * PERIOD_M / 28 if is_free(x, 11.0)]
    for index, x in enumerate((waiting + spots)[: spec.cars + spec.decoys]):
        barrier = railing(box((0, 2.8, 1.1), (0, 0, 0))[0], 6, 0.5)
        yield car(rng) if index < spec.cars else barrier, x, rng.choice(other_lanes)


def build_scenery(
    road: Road, crossings: list[Crossing], spec: DriveSpec, to_sun: np.ndarray, rng: np.random.Generator
) -> Scenery:
    quads, colours, kinds, anchors = [], [], [], []
    for thing, x, offset in _things(road, crossings, spec, rng):
        parts = list(thing)
        quads.append(road.place(np.concatenate([faces for faces, _, _ in parts]), x, offset))
        colours += [np.broadcast_to(colour, (len(faces), 4)) for faces, colour, _ in parts]
        kinds += [np.full(len(faces), kind) for faces, _, kind in parts]
        # A long wall's middle can be nearer than the tree in front of it, so buildings are painted first.
        behind_m = PERIOD_M * (abs(offset) > road.half_width_m + PAVEMENT_M)
        anchors.append(np.tile((x, road.centre_y(x) + offset, behind_m), (len(quads[-1]), 1)))
    corners, kind, colour = np.concatenate(quads), np.concatenate(kinds), np.concatenate(colours, dtype=float)
    normals = np.cross(corners[:, 2] - corners[:, 0], corners[:, 3] - corners[:, 1])
    facing = normals @ to_sun / np.linalg.norm(normals, axis=1)
    sunlit = np.where(kind == SHEET, 0.5 + 0.5 * np.abs(facing), 0.35 + 0.75 * np.clip(facing, 0, 1))
    colour[:, :3] *= spec.daylight * (1 - spec.shadows * (1 - sunlit))[:, None]
    return Scenery(corners, pack(colour), kind, np.concatenate(anchors), to_sun)


def sun_direction(rng: np.random.Generator) -> np.ndarray:
    """From low enough for railings to throw their bars across a lane, to high noon."""
    bearing, elevation = rng.uniform(0, 2 * math.pi), math.radians(rng.uniform(22, 60))
    level = math.cos(elevation)
    return np.array([level * math.cos(bearing), level * math.sin(bearing), math.sin(elevation)])
