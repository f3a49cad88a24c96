"""New scenes from few scans: wedges of several places, each as another sensor might have seen it."""

from collections.abc import Callable
from dataclasses import dataclass
from math import tau

import numpy as np

from spvnas_pipeline.models.inputs.adaptation import level
from spvnas_pipeline.models.inputs.preprocessing import MAX_REACH_M
from spvnas_pipeline.training.class_map import IGNORED
from spvnas_pipeline.training.settings import AugmentationSettings

BEAM_RAD = np.radians(0.4)
"""The spacing of a 64-beam sensor. Scan files carry no beam number, so elevation stands in for it."""
PASTE_RANGE_M = 35.0
"""Farther ground leaves the plane, and an object moved from there would float."""
ROOF_POINTS = 400


@dataclass(frozen=True)
class LevelledScan:
    """A labelled scan, levelled and with a median intensity of 1, so that any two can be mixed."""

    points: np.ndarray
    labels: np.ndarray
    azimuth_rad: np.ndarray
    beam: np.ndarray

    @classmethod
    def from_scan(cls, points: np.ndarray, labels: np.ndarray) -> "LevelledScan":
        """Misses and far outliers are left out."""
        distance_m = np.linalg.norm(points[:, :3].astype(np.float64), axis=1)
        measured = (distance_m > 0) & (distance_m < MAX_REACH_M)
        points = points[measured].astype(np.float32, copy=False)
        beam = np.arcsin(points[:, 2] / distance_m[measured]) // BEAM_RAD % 256
        level(points)
        return cls(points, labels[measured], np.arctan2(points[:, 1], points[:, 0]), beam.astype(np.uint8))

    def wedge(self, start_rad: float, width_rad: float) -> np.ndarray:
        """The rows between two azimuths."""
        revolutions = (self.azimuth_rad - np.float32(start_rad)) / np.float32(tau)
        return np.flatnonzero(revolutions - np.floor(revolutions) <= width_rad / tau)


def compose(
    draw: Callable[[], LevelledScan],
    objects: np.ndarray,
    car: int | None,
    settings: AugmentationSettings,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Points and labels of one training scene.

    `objects` are the classes that may be pasted in, and `car` is that of the vehicle itself, if there is one.
    """
    view_rad = np.radians(settings.view_deg)
    count = rng.integers(min(2, settings.wedges), settings.wedges + 1)
    first_rad = rng.uniform(0, tau)
    edges_rad = first_rad + view_rad * np.append(0, rng.dirichlet(np.full(count, 4)).cumsum())
    parts = []
    for start_rad, width_rad in zip(edges_rad, np.diff(edges_rad), strict=False):
        # Wedges keep to the axis of travel, so that the road still runs through the scene.
        source, yaw_rad = draw(), rng.integers(2) * np.pi + rng.normal(0, 0.1)
        mirror = rng.random() < 0.5
        rows = source.wedge(yaw_rad - start_rad - width_rad if mirror else start_rad - yaw_rad, width_rad)
        parts.append(_augment_wedge(source, rows, yaw_rad, mirror, settings, rng))
    for _ in range(settings.pastes):
        source, start_rad = draw(), rng.uniform(0, tau)
        rows = source.wedge(start_rad, view_rad / 2)
        rows = rows[np.isin(source.labels[rows], objects[rng.random(len(objects)) < 0.5])]
        rows = rows[np.hypot(source.points[rows, 0], source.points[rows, 1]) < PASTE_RANGE_M]
        yaw_rad = first_rad + rng.uniform(0, view_rad / 2) - start_rad
        parts.append(_augment_wedge(source, rows, yaw_rad, False, settings, rng))
    points, labels = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    points = _augment_scene(points, settings, rng)
    if car is not None and (labels != IGNORED).any() and rng.random() < settings.own_roof:
        return np.concatenate([points, _own_roof(rng)]), np.pad(labels, (0, ROOF_POINTS), constant_values=car)
    return points, labels


def _augment_wedge(
    source: LevelledScan,
    rows: np.ndarray,
    yaw_rad: float,
    mirror: bool,
    settings: AugmentationSettings,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Some rows of a scan, rotated and stretched, with other beams, noise and reflectivities.

    This varies by wedge and not by scene, so that batch normalisation always sees a mixture.
    """
    if rng.random() < settings.dropped_beams:
        period = rng.integers(2, 5)
        kept = source.beam[rows] % period == rng.integers(period)
        rows = rows[kept & (rng.random(len(rows)) < rng.uniform(0.4, 1))]
    points, labels = source.points.take(rows, axis=0), source.labels[rows]

    stretch = np.exp(rng.uniform(-1, 1) * settings.stretch + rng.uniform(-1, 1, 3) * settings.stretch / 2)
    stretch[1] *= -1 if mirror else 1
    points[:, :3] = points[:, :3] @ (_rotation(yaw_rad) * stretch).T.astype(np.float32)
    if rng.random() < 0.25:
        points[:, :3] += rng.uniform(0, 0.01) * rng.standard_normal((len(rows), 3), np.float32)

    # The same class is made of other materials elsewhere, and each laser has its own gain.
    spread = settings.intensity_spread * rng.uniform(0, 2)
    by_class, by_beam = np.exp(rng.normal(0, spread, (2, 256))).astype(np.float32)
    points[:, 3] *= by_class[labels] * by_beam[source.beam[rows]]
    points[:, 3] *= 1 + (0.02 + spread / 2) * rng.standard_normal(len(rows), np.float32)
    if rng.random() < 0.2:  # Not every driver corrects intensity for range.
        points[:, 3] *= (np.hypot(points[:, 0], points[:, 1]) / 10 + 0.01) ** rng.uniform(-0.5, 0.3)
    if rng.random() < settings.no_intensity:
        points[:, 3] = np.nan
    return points, labels


def _augment_scene(
    points: np.ndarray, settings: AugmentationSettings, rng: np.random.Generator
) -> np.ndarray:
    """The scene on rolling ground, from a sensor at another place, height and heading."""
    for _ in range(2):
        per_m = rng.normal(0, 0.06, 2).astype(np.float32)
        phase = points[:, 0] * per_m[0] + points[:, 1] * per_m[1] + rng.uniform(0, tau)
        points[:, 2] += rng.uniform(0, 0.25) * np.sin(phase)
    # A sensor far from the true one sees dense rings at a distance, as some 64- and 128-beam ones do.
    offset_m = 6.0 if rng.random() < settings.moved_sensor else 0.4
    sensor_m = np.array([*rng.normal(0, offset_m, 2), rng.uniform(0.5, 2.5)], np.float32)
    points[:, :3] = (points[:, :3] - sensor_m) @ _rotation(rng.uniform(0, tau)).astype(np.float32)
    return points


def _own_roof(rng: np.random.Generator) -> np.ndarray:
    """Returns from the vehicle's roof and the sensor's housing, which some drivers leave in."""
    points = rng.uniform(-1, 1, (ROOF_POINTS, 4)) * (rng.uniform(0.4, 2), rng.uniform(0.3, 0.9), 0.02, 0)
    points += (rng.normal(0, 0.4), 0, -rng.uniform(0.15, 0.6), rng.uniform(0.1, 2))
    points[: ROOF_POINTS // 2, :3] = rng.normal(0, rng.uniform(0.02, 0.2), (ROOF_POINTS // 2, 3))
    return points.astype(np.float32)


def _rotation(angle_rad: float) -> np.ndarray:
    cos, sin = np.cos(angle_rad), np.sin(angle_rad)
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
