import dataclasses
import math

import numpy as np
import pytest

from crosswalk_tracker.core.observation import Detection, Observation, RoadPlane, View
from crosswalk_tracker.pipeline.outputs import topics
from crosswalk_tracker.pipeline.outputs.detections import decode_detections, detections_message
from crosswalk_tracker.pipeline.outputs.estimates import decode_estimate, estimate_messages
from crosswalk_tracker.pipeline.outputs.markers import ADD, DELETE, markers_message
from crosswalk_tracker.tracking.estimate import CONFIRMED, TENTATIVE, TRACK_FIELDS, Estimate
from perception_io.clouds import cloud_fields, cloud_records
from perception_io.errors import InputError
from perception_io.messages.conversion import deserialize, serialize

SENSORS = ["camera", "lidar"]
STAMP_NS = 1_800_000_000_123_456_789
CROSSING = Detection(20.5, -1.25, 0.125, 0.25, 9.0, 4.0, 0.5, math.inf, 0.0625, 0.75)
VIEW = View(4.0, 45.0, -0.5, 0.5, 1.5)


def sent(output, fields):
    return deserialize(output.type, serialize(output.type, fields))


def estimate(state, distance_m, *tracks):
    rows = np.zeros(len(tracks), TRACK_FIELDS)
    for row, (track_state, x_m, sigma_m) in zip(rows, tracks, strict=True):
        row["id"], row["state"], row["width_m"], row["depth_m"], row["age_ms"] = 7, track_state, 8, 4, 30
        row["x"], row["distance_m"], row["sigma_m"] = x_m, x_m, sigma_m
    answered = (
        (0.5, 0.5, 40.0, 7, 30.0) if math.isfinite(distance_m) else (math.nan, math.nan, 40.0, None, math.nan)
    )
    return Estimate(STAMP_NS, state, distance_m, distance_m, *answered, rows, ())


ESTIMATES = [
    estimate("crossing", 12.5, (CONFIRMED, 12.5, 0.5), (TENTATIVE, 30, 1)),
    estimate("on_crossing", 0.0, (CONFIRMED, 0, 0.5)),
    estimate("clear", math.inf),
    estimate("blind", math.nan, (CONFIRMED, math.nan, 1), (CONFIRMED, 5, math.inf)),
]


@pytest.mark.parametrize(
    "observation",
    [
        Observation(
            "lidar", STAMP_NS, VIEW, (CROSSING,) * 2, road=RoadPlane(STAMP_NS, 0.5, 0.25, 0.0, 0.125)
        ),
        Observation("camera", STAMP_NS, VIEW),
    ],
)
def test_an_observation_survives_its_message(observation):
    message = sent(topics.DETECTIONS, detections_message(observation, SENSORS, "base_link"))
    assert decode_detections(message, SENSORS) == observation
    assert np.isfinite(cloud_records(message)["x"]).sum() == len(observation.detections)


def test_an_empty_message_tells_blind_from_clear():
    blind = Observation("camera", STAMP_NS, None, blind_reason="black")
    decoded = decode_detections(sent(topics.DETECTIONS, detections_message(blind, SENSORS, "base")), SENSORS)
    assert decoded.view is None
    assert decoded.blind_reason


def test_foreign_detections_are_refused():
    unknown_sensor = detections_message(Observation("lidar", STAMP_NS, VIEW), SENSORS, "base")
    for fields in (unknown_sensor, cloud_fields(np.zeros(3, [("x", "f4")])), {}):
        with pytest.raises(InputError):
            decode_detections(sent(topics.DETECTIONS, fields), ["camera"])


@pytest.mark.parametrize("given", ESTIMATES, ids=lambda given: given.state)
def test_an_estimate_survives_its_messages(given):
    distance, path, tracks = (sent(*message) for message in estimate_messages(given, "base_link"))
    decoded = decode_estimate(distance, path, tracks)
    assert decoded.tracks.tobytes() == given.tracks.tobytes()
    assert repr(dataclasses.replace(decoded, tracks=None)) == repr(dataclasses.replace(given, tracks=None))
    assert (distance.header.frame_id, distance.min_range) == ("base_link", 0)
    assert math.isfinite(distance.variance)


def test_markers_are_finite_and_leave_no_ghosts():
    arrays = [sent(topics.MARKERS, markers_message(given, "base_link", 0.0)).markers for given in ESTIMATES]
    identities = [[(marker.ns, marker.id) for marker in markers] for markers in arrays]
    assert all(each == identities[0] and len(set(each)) == len(each) for each in identities)
    assert all(math.isfinite(p.x + p.y) for markers in arrays for marker in markers for p in marker.points)
    assert [marker.action for marker in arrays[0]] == [ADD] * 4
    assert [marker.action for marker in arrays[2]] == [DELETE] * 3 + [ADD]
    assert [markers[-1].text for markers in arrays] == [
        "12.5 m (sigma 0.50)",
        "on crossing",
        "clear",
        "blind",
    ]


def test_the_band_spans_two_sigma_on_each_side_of_the_near_edge():
    band = sent(topics.MARKERS, markers_message(ESTIMATES[0], "base_link", 0.0)).markers[2]
    assert {point.x for point in band.points} == {11.5, 13.5}
