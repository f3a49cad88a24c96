"""The generator is checked through the product's own decoders, whose geometry it does not share."""

import csv
import json
import math

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from crosswalk_tracker.lab.simulation.drive import START_NS, Drive
from crosswalk_tracker.lab.simulation.spec import DriveSpec
from crosswalk_tracker.lab.simulation.street.road import PERIOD_M
from perception_io.clouds import decode_cloud
from perception_io.messages.calibration import decode_camera_info
from perception_io.messages.images import decode_image
from perception_io.messages.motion import decode_motion
from perception_io.messages.transforms import StaticTransforms
from perception_io.recordings.bags import Bag

# Fresh paint in even light, on a road and a vehicle that tilt and turn every way.
CLEAN = {"wear": 0, "shadows": 0, "cars": 0, "decoys": False, "jpeg": False, "duration_s": 0.25}
CROOKED = {"curvature_per_m": 0.01, "grade": 0.06, "hills": 0.02, "pitching_deg": 2, "speed_kmh": 60}


def last_messages(drive):
    return {record.topic: record.message() for record in drive.messages()}


def base_from(messages, frame):
    transforms = StaticTransforms()
    transforms.add(messages["/tf_static"])
    return transforms.lookup("base_link", frame)


def moved(transform, points):
    return (transform[..., :3, :3] @ points[..., None])[..., 0] + transform[..., :3, 3]


@pytest.mark.parametrize("seed", range(3))
def test_stripe_edges_appear_where_the_calibration_says(seed):
    gentle = {"curvature_per_m": 0.0005}  # A stripe's sides follow the bend, by a centimetre in a tight one.
    drive = Drive(seed, DriveSpec(crossings_m=(15,), lidar_hz=0, **CLEAN, **CROOKED | gentle))
    messages = last_messages(drive)
    frame = decode_image(messages["/camera/image_raw"])
    world_from_base = drive.vehicle.world_from_base((frame.stamp_ns - START_NS) / 1e9)
    camera_from_world = np.linalg.inv(world_from_base @ base_from(messages, frame.frame_id))
    lens = decode_camera_info(messages["/camera/camera_info"])
    grey = frame.pixels.mean(axis=2, dtype=np.float32)

    def miss_px(edge_m, inward):
        """Where the brightness is halfway up, against where the edge should be."""
        at = lens.project(moved(camera_from_world, edge_m[None]))[0]
        along = (at + np.arange(-6, 6.1, 0.25)[:, None] * inward).astype(np.float32)
        profile = cv2.remap(grey, along[None], None, cv2.INTER_LINEAR)[0]
        dark, bright = profile[:6].mean(), profile[-6:].mean()
        assert bright > dark + 60
        return 6 - 12 * np.mean((profile - dark) / (bright - dark))

    stripes = drive.world.crossings[0].stripes
    stripes = stripes[np.argsort(np.abs(moved(camera_from_world, stripes[:, 0])[:, 0]))[:3]]
    assert abs(np.mean([miss_px(stripe[:2].mean(axis=0), (0, -1)) for stripe in stripes])) < 0.25
    # Even fresh paint is flecked in the wheel tracks.
    assert abs(np.median([miss_px(stripe[[0, 3]].mean(axis=0), (1, 0)) for stripe in stripes])) < 0.25


@pytest.mark.parametrize(
    "sensor", [{}, {"beams": 16}, {"beams": 128, "sector_deg": 90}, {"ringless": True}, {"point_times": True}]
)
def test_returns_lie_on_the_road_and_the_bright_ones_on_the_stripes(sensor):
    drive = Drive(1, DriveSpec(crossings_m=(12,), camera_hz=0, skew_deg=20, **sensor, **CLEAN, **CROOKED))
    messages = last_messages(drive)
    scan = decode_cloud(messages["/lidar/points"])
    assert (scan.time_s is not None) == ("point_times" in sensor)
    time_s = (scan.stamp_ns - START_NS) / 1e9 + (0 if scan.time_s is None else scan.time_s.astype(float))
    points = moved(drive.vehicle.world_from_base(time_s) @ base_from(messages, "lidar"), scan.xyz)

    road, crossing = drive.world.road, drive.world.crossings[0]
    above_m = points[:, 2] - road.height(points[:, 0])
    on_road = (np.abs(points[:, 1] - road.centre_y(points[:, 0])) < road.half_width_m - 0.7) & (above_m < 1)
    assert on_road.sum() > 2000
    assert np.abs(above_m[on_road]).max() < 0.04

    near = on_road & (
        np.abs(points[:, 0] - crossing.outline[:, 0].mean()) < np.ptp(crossing.outline[:, 0]) / 2
    )
    stripes = crossing.stripes[..., :2].astype(np.float32)
    inside_m = np.array(
        [max(cv2.pointPolygonTest(s, tuple(p), True) for s in stripes) for p in points[near, :2]]
    )
    paint, asphalt = scan.intensity[near][inside_m > 0.12], scan.intensity[near][inside_m < -0.12]
    assert np.percentile(paint, 1) > np.percentile(asphalt, 99)


def test_a_full_scan_is_as_large_as_a_real_one():
    assert 115_000 < len(Drive().points(START_NS)) < 131_072


def test_truth_agrees_with_walking_along_the_heading():
    drive = Drive(2, DriveSpec(skew_deg=-25, crossings_m=(30, 60), **CROOKED))
    steps_m, outcomes = np.arange(0, 70, 0.02), set()
    for time_s in np.arange(0, 4.2, 0.14):
        pose = drive.vehicle.world_from_base(time_s)
        ray = pose[:2, 3] + steps_m[:, None] * pose[:2, 0] / np.linalg.norm(pose[:2, 0])
        for seen in drive.sightings(START_NS + round(time_s * 1e9)):
            if seen.nearest_m < 60:
                outline = seen.outline[:, :2].astype(np.float32)
                hits = (
                    m
                    for m, at in zip(steps_m, ray, strict=True)
                    if cv2.pointPolygonTest(outline, at, False) > 0
                )
                assert seen.ahead_m == pytest.approx(next(hits, math.inf), abs=0.021)
                outside_m = -cv2.pointPolygonTest(outline, pose[:2, 3], True)
                assert seen.nearest_m == pytest.approx(max(outside_m, 0), abs=1e-3)
                outcomes.add(min(seen.ahead_m, 1) if math.isfinite(seen.ahead_m) else "missed")
    assert {0, 1, "missed"} <= outcomes


def test_path_truth_is_what_remains_to_be_driven():
    drive = Drive(3, DriveSpec(speed_kmh=36, crossings_m=(80,), curvature_per_m=0.012, grade=0, skew_deg=15))
    arrival_ns = START_NS + round(drive.sightings(START_NS)[0].path_m / 10 * 1e9)
    assert drive.truth(arrival_ns - 10_000_000) == pytest.approx(0.1, abs=0.01)
    assert drive.truth(arrival_ns + 10_000_000) == 0


def test_the_street_repeats_with_new_crossing_ids():
    drive = Drive(0, DriveSpec(speed_kmh=36, curvature_per_m=0, grade=0, hills=0, pitching_deg=0))
    first_ns, again_ns = START_NS + 3 * 10**9, START_NS + round((3 + PERIOD_M / 10) * 1e9)
    assert drive.truth(again_ns) == pytest.approx(drive.truth(first_ns)) == pytest.approx(20)
    assert [seen.crosswalk_id for seen in drive.sightings(again_ns)] == ["c3", "c4"]
    assert np.abs(drive.picture(again_ns).astype(int) - drive.picture(first_ns)).mean() < 3


def test_braking_stops_the_vehicle_and_dips_its_nose():
    drive = Drive(0, DriveSpec(speed_kmh=36, curvature_per_m=0, grade=0, hills=0, pitching_deg=0))
    drive.vehicle.state(1.0)
    drive.vehicle.brake_mps2 = 4
    (x, _, _), _, pitch, _ = drive.vehicle.state(np.array([0.5, 3.0, 7.0]))
    assert x == pytest.approx([5, x[1], 10 + 10**2 / 8 + 10 * 0.15], abs=0.1)
    assert np.degrees(pitch) == pytest.approx([0, 1.6, 0], abs=0.05)


def test_a_pitching_event_peaks_where_it_is_asked_to():
    drive = Drive(0, DriveSpec(grade=0, hills=0, pitching_deg=0, bump_deg=3, bump_at_s=2, bump_s=1))
    assert np.degrees(drive.vehicle.state(np.array([1.9, 2.5, 3.1]))[2]) == pytest.approx([0, 3, 0], abs=1e-6)


@pytest.mark.parametrize("kind", ["full", "planar"])
def test_odometry_is_nearly_but_not_quite_true(kind):
    drive = Drive(4, DriveSpec(duration_s=3, odometry=kind, **CROOKED))
    *_, before, last = (decode_motion(record.message()) for record in drive.messages(["/odom"]))
    true = drive.vehicle.world_from_base((last.stamp_ns - START_NS) / 1e9)
    assert 0.01 < np.linalg.norm((last.odom_from_child - true)[:2, 3]) < 1
    tilt_deg = np.degrees(Rotation.from_matrix(true[:3, :3].T @ last.odom_from_child[:3, :3]).magnitude())
    assert tilt_deg < 1 if kind == "full" else last.odom_from_child[2, 2:] == pytest.approx([1, 0])
    step = np.linalg.inv(before.odom_from_child) @ last.odom_from_child
    assert last.linear_mps[0] == pytest.approx(step[0, 3] * 50, abs=0.2)
    assert last.angular_radps[2] == pytest.approx(step[1, 0] * 50, abs=0.02)


def test_a_written_bag_holds_the_same_messages_and_the_truth(tmp_path):
    spec = DriveSpec(duration_s=0.3, width=322, height=242, sector_deg=60, odometry="twist")
    drive = Drive(5, spec)
    drive.write(tmp_path / "drive")
    with Bag(tmp_path / "drive") as bag:
        assert bag.topics == drive.topics
        written = {(r.arrival_ns, r.topic): bytes(r.cdr) for r in bag.messages()}
    again = [((r.arrival_ns, r.topic), bytes(r.cdr)) for r in Drive(5, spec).messages()]
    assert written == dict(again)
    assert [key[0] for key, _ in again] == sorted(key[0] for key in written)

    with (tmp_path / "drive/distances.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["crosswalk_id"] == "c1"]
    assert [float(row["ahead_m"]) for row in rows] == pytest.approx(
        [drive.truth(ns) for ns in drive.scored_stamps_ns], abs=1e-4
    )
    outlines = json.loads((tmp_path / "drive/crosswalks.json").read_text())["crosswalks"]
    assert np.array(outlines[0]["polygon"]) == pytest.approx(drive.world.crossings[0].outline, abs=1e-4)


def test_a_standing_camera_does_not_repeat_itself():
    drive = Drive(0, DriveSpec(speed_kmh=0, width=160, height=120))
    assert not np.array_equal(drive.picture(START_NS), drive.picture(START_NS + 1))


def test_varied_conditions_follow_the_seed_but_not_where_fixed():
    specs = [DriveSpec.varied(seed, beams=32) for seed in (0, 0, 1)]
    assert specs[0] == specs[1] != specs[2]
    assert {spec.beams for spec in specs} == {32}
