"""An observation as a cloud, and back.

A cloud has no place for facts about the whole frame, so its first point carries them. That point's x, y
and z are NaN, so viewers and `read_points(skip_nans=True)` see only the crossings that follow it.
"""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from crosswalk_tracker.core.observation import Detection, Observation, RoadPlane, View
from perception_io.clouds import cloud_fields, cloud_records
from perception_io.errors import InputError
from perception_io.messages.conversion import header
from perception_io.messages.headers import stamp_ns

_CROSSING = [field.name for field in dataclasses.fields(Detection)][2:]  # what follows x_m and y_m
_VIEW = [f"view_{field.name}" for field in dataclasses.fields(View)]
_ROAD = [f"road_{field.name}" for field in dataclasses.fields(RoadPlane)][1:]  # what follows the stamp

DETECTION_FIELDS = np.dtype(
    [(name, "f4") for name in ("x", "y", "z", *_CROSSING, *_VIEW, *_ROAD)]
    + [("sensor", "u2"), ("sees", "u1"), ("has_road", "u1")]
)


def detections_message(observation: Observation, sensors: Sequence[str], base_frame: str) -> dict[str, Any]:
    """The field `sensor` is an index into `sensors`. Every point repeats the facts about the frame."""
    view, road = observation.view, observation.road
    frame = (
        *(_values(view) if view else [0.0] * len(_VIEW)),
        *(_values(road)[1:] if road else [0.0] * len(_ROAD)),
        sensors.index(observation.sensor),
        view is not None,
        road is not None,
    )
    points = [(math.nan, math.nan, math.nan, *[0.0] * len(_CROSSING), *frame)]
    points += [(d.x_m, d.y_m, 0.0, *_values(d)[2:], *frame) for d in observation.detections]
    return {
        "header": header(observation.stamp_ns, base_frame),
        **cloud_fields(np.array(points, DETECTION_FIELDS)),
    }


def decode_detections(message: Any, sensors: Sequence[str]) -> Observation:
    """A blind sensor's reason is in its own worker's diagnostics, and not in the message."""
    records = cloud_records(message)
    if records.dtype != DETECTION_FIELDS or not records.size or records["sensor"][0, 0] >= len(sensors):
        raise InputError("the detections were not written by a detector with this schedule table")
    first, *crossings = records.ravel().tolist()
    *facts, sensor, sees, has_road = first[3 + len(_CROSSING) :]
    at_ns = stamp_ns(message.header)
    return Observation(
        sensor=sensors[sensor],
        stamp_ns=at_ns,
        view=View(*facts[: len(_VIEW)]) if sees else None,
        detections=tuple(Detection(x, y, *rest[: len(_CROSSING)]) for x, y, _, *rest in crossings),
        blind_reason="" if sees else "its detector's diagnostics say why",
        road=RoadPlane(at_ns, *facts[len(_VIEW) :]) if has_road else None,
    )


def _values(record: Any) -> tuple[float, ...]:
    return tuple(vars(record).values())
