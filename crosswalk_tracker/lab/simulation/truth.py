"""Exact distances to the crossings, in plan view, and the files that hold them."""

import csv
import json
import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from crosswalk_tracker.lab.simulation.street.road import PERIOD_M
from crosswalk_tracker.lab.simulation.street.world import World
from crosswalk_tracker.lab.simulation.vehicle import Vehicle


class Sighting(NamedTuple):
    """One crossing from the base frame's origin. Distances are 0 on it, and infinite where they miss it."""

    crosswalk_id: str
    outline: np.ndarray
    nearest_m: float
    ahead_m: float
    """Along the base frame's +x axis."""
    path_m: float
    """Along the lane that the vehicle will follow."""


def _sides(outline: np.ndarray) -> Iterator[tuple[complex, complex]]:
    """Each corner, and the step to the next, anticlockwise."""
    corners = [complex(x, y) for x, y, _ in outline]
    return ((corner, corners[(i + 1) % 4] - corner) for i, corner in enumerate(corners))


def _ahead_m(outline: np.ndarray, place: complex, heading: complex) -> float:
    enters, leaves = 0.0, math.inf
    for corner, side in _sides(outline):
        inside, inward = ((place - corner) / side).imag, (heading / side).imag
        if inward > 0:
            enters = max(enters, -inside / inward)
        elif inward < 0:
            leaves = min(leaves, -inside / inward)
        elif inside < 0:
            return math.inf
    return enters if enters <= leaves else math.inf


def _nearest_m(outline: np.ndarray, place: complex) -> float:
    along_sides = [((place - corner) / side, abs(side)) for corner, side in _sides(outline)]
    if all(at.imag >= 0 for at, _ in along_sides):
        return 0.0
    return min(abs(at - min(max(at.real, 0), 1)) * length for at, length in along_sides)


class Truth:
    def __init__(self, world: World, vehicle: Vehicle) -> None:
        self._world, self._vehicle = world, vehicle
        self._x = np.arange(-PERIOD_M, 2 * PERIOD_M, 0.25)
        lane = self._x + 1j * (world.road.centre_y(self._x) + vehicle.offset_m)
        self._lane_m = np.concatenate([[0], np.cumsum(np.abs(np.diff(lane)))])
        self._entries_m = []
        for crossing in world.crossings:
            corner, near_edge = next(_sides(crossing.outline))
            close = np.abs(self._x - corner.real) < 15
            past_edge = ((lane[close] - corner) / near_edge).imag
            self._entries_m.append(np.interp(0, past_edge, self._lane_m[close]))

    def sightings(self, time_s: float) -> Iterator[Sighting]:
        """The one copy of each crossing that is ahead, or less than 20 m behind."""
        (x, y, _), _, _, yaw = self._vehicle.state(time_s)
        place, heading = complex(x, y), complex(math.cos(yaw), math.sin(yaw))
        for index, crossing in enumerate(self._world.crossings):
            lap = math.ceil((x - 20 - crossing.outline[0, 0]) / PERIOD_M)
            outline = crossing.outline + np.array([1, 0, self._world.road.grade]) * lap * PERIOD_M
            nearest_m = _nearest_m(outline, place)
            path_m = float(self._entries_m[index] - np.interp(x - lap * PERIOD_M, self._x, self._lane_m))
            if path_m < 0:
                path_m = math.inf if nearest_m else 0.0
            name = f"c{lap * len(self._entries_m) + index + 1}"
            yield Sighting(name, outline, nearest_m, _ahead_m(outline, place, heading), path_m)


def write_truth(folder: Path, sightings: Iterable[tuple[int, Sighting]]) -> None:
    """`distances.csv`, a row per stamp and crossing, and the outlines in `crosswalks.json`."""
    outlines = {}
    with (folder / "distances.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["stamp_ns", "crosswalk_id", "nearest_m", "ahead_m", "path_m"])
        for stamp_ns, (name, outline, *distances) in sightings:
            outlines[name] = outline.round(4).tolist()
            table.writerow([stamp_ns, name, *(f"{m:.4f}" if math.isfinite(m) else "" for m in distances)])
    crosswalks = [
        {"id": name, "polygon": polygon, "zebra": True, "label_source": "generated"}
        for name, polygon in outlines.items()
    ]
    (folder / "crosswalks.json").write_text(json.dumps({"frame": "odom", "crosswalks": crosswalks}))
