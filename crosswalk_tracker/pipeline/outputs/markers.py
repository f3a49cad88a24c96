"""Markers for rviz. Every array has the same four, each replaced or deleted, so none can linger."""

import cmath
import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from crosswalk_tracker.tracking.estimate import CONFIRMED, Estimate, track_outline
from perception_io.messages.conversion import header, stamp, xyz

LINE_LIST, TEXT, TRIANGLE_LIST = 5, 9, 11
ADD, DELETE = 0, 2

MAX_DRAWN = 12  # the nearest ones; markers are built between two ticks
LIFETIME_NS = 500_000_000  # if the tracker dies, its picture goes too
LIFT_M = 0.05  # above the road's points

GREEN, AMBER, GREY = (0.1, 0.9, 0.3, 1.0), (1.0, 0.7, 0.1, 0.5), (0.6, 0.6, 0.6, 1.0)
WHITE, RED = (1.0, 1.0, 1.0, 1.0), (1.0, 0.2, 0.2, 1.0)


def markers_message(estimate: Estimate, base_frame: str, front_offset_m: float) -> dict[str, Any]:
    """Outlines, a band of two sigma on each side of a confirmed near edge, and the distance in words."""
    confirmed, others, bands = [], [], []
    for track in estimate.tracks[:MAX_DRAWN]:
        corners, band = outline_and_band(track)
        if not all(map(cmath.isfinite, corners + band)):
            continue
        edges = [corners[index] for index in (0, 1, 1, 2, 2, 3, 3, 0)]
        if track["state"] == CONFIRMED:
            confirmed += edges
            bands += [band[index] for index in (0, 1, 2, 0, 2, 3)]
        else:
            others += edges
    if math.isfinite(estimate.distance_m):
        confirmed += [complex(front_offset_m), complex(front_offset_m + estimate.distance_m)]

    text = {
        "pose": {"position": xyz((front_offset_m, 0, 3))},
        "scale": xyz((0, 0, 1.2)),
        "text": in_words(estimate),
    }
    markers = [
        _marker("crossings", LINE_LIST, GREEN, _drawn(confirmed, (0.12, 0, 0))),
        _marker("unconfirmed", LINE_LIST, GREY, _drawn(others, (0.05, 0, 0))),
        _marker("uncertainty", TRIANGLE_LIST, AMBER, _drawn(bands, (1, 1, 1))),
        _marker("distance", TEXT, RED if estimate.state == "blind" else WHITE, text),
    ]
    return {"markers": [{"header": header(estimate.stamp_ns, base_frame), **marker} for marker in markers]}


def outline_and_band(track: np.void) -> tuple[list[complex], list[complex]]:
    """The corners of a track and of two sigma on each side of its near edge, as x + iy."""
    outline = list(track_outline(track))
    (left, right), spread = outline[:2], 2 * float(track["sigma_m"]) * cmath.rect(1.0, track["heading_rad"])
    return outline, [left - spread, right - spread, right + spread, left + spread]


def _drawn(points: Iterable[complex], scale: tuple[float, float, float]) -> dict[str, Any]:
    listed = [{"x": point.real, "y": point.imag, "z": LIFT_M} for point in points]
    return {"points": listed, "scale": xyz(scale), "action": ADD if listed else DELETE}


def _marker(name: str, kind: int, rgba: tuple[float, ...], fields: dict[str, Any]) -> dict[str, Any]:
    colour = dict(zip("rgba", rgba, strict=True))
    return {"ns": name, "type": kind, "color": colour, "lifetime": stamp(LIFETIME_NS), **fields}


def in_words(estimate: Estimate) -> str:
    if estimate.state == "crossing":
        return f"{estimate.distance_m:.1f} m (sigma {estimate.sigma_m:.2f})"
    return estimate.state.replace("_", " ")
