"""The tracker's answer as messages, and back."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from crosswalk_tracker.pipeline.outputs.topics import DISTANCE, PATH_DISTANCE, TRACKS, Output
from crosswalk_tracker.tracking.estimate import CONFIRMED, TRACK_FIELDS, Estimate, State
from perception_io.clouds import cloud_fields, cloud_records
from perception_io.messages.conversion import header
from perception_io.messages.headers import stamp_ns

INFRARED = 1  # Range offers only this and ultrasound


def estimate_messages(estimate: Estimate, base_frame: str) -> Iterator[tuple[Output, dict[str, Any]]]:
    """What every tick publishes, the most urgent first."""
    stamped = {"header": header(estimate.stamp_ns, base_frame)}
    yield DISTANCE, stamped | _range(estimate.distance_m, estimate.sigma_m, estimate.max_range_m)
    yield (
        PATH_DISTANCE,
        stamped | _range(estimate.path_distance_m, estimate.path_sigma_m, estimate.max_range_m),
    )
    yield TRACKS, stamped | cloud_fields(estimate.tracks)


def decode_estimate(distance: Any, path_distance: Any, tracks: Any) -> Estimate:
    """The three messages of one tick. They carry no notes, and an age only with a crossing."""
    rows = np.array(cloud_records(tracks).ravel(), TRACK_FIELDS)
    finite = math.isfinite(distance.range)
    answering = rows[finite & (rows["state"] == CONFIRMED) & (rows["distance_m"] == distance.range)]
    state: State = "blind" if math.isnan(distance.range) else "clear"
    if finite:
        state = "crossing" if distance.range else "on_crossing"
    return Estimate(
        stamp_ns=stamp_ns(distance.header),
        state=state,
        distance_m=distance.range,
        path_distance_m=path_distance.range,
        sigma_m=_sigma_m(distance),
        path_sigma_m=_sigma_m(path_distance),
        max_range_m=distance.max_range,
        track_id=int(answering["id"][0]) if len(answering) else None,
        age_ms=float(answering["age_ms"][0]) if len(answering) else math.nan,
        tracks=rows,
        notes=(),
    )


def _range(distance_m: float, sigma_m: float, max_range_m: float) -> dict[str, Any]:
    return {
        "radiation_type": INFRARED,
        "min_range": 0.0,
        "max_range": float(max_range_m),
        "range": float(distance_m),
        "variance": float(sigma_m**2) if math.isfinite(sigma_m) else 0.0,  # 0 means unknown
    }


def _sigma_m(message: Any) -> float:
    return math.sqrt(getattr(message, "variance", 0.0)) or math.nan
