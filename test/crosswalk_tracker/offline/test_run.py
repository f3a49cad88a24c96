import csv
import math
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

from crosswalk_tracker.lab.simulation.drive import START_NS, Drive
from crosswalk_tracker.lab.simulation.spec import DriveSpec
from crosswalk_tracker.offline.clock import VirtualClock
from crosswalk_tracker.offline.run import run_drive
from crosswalk_tracker.offline.timing import measure_task_ms
from crosswalk_tracker.pipeline.settings import CONFIG, load
from crosswalk_tracker.pipeline.topics import assign_topics
from crosswalk_tracker.schedule.dispatcher import Execution
from perception_io.clouds import cloud_records
from perception_io.errors import InputError
from perception_io.messages.topics import CAMERA_INFO, COMPRESSED_IMAGE, POINT_CLOUD, TF_MESSAGE
from perception_io.recordings.bag_writer import BagWriter
from perception_io.recordings.bags import Bag
from perception_io.recordings.video import VideoWriter

SPEC = DriveSpec(
    duration_s=1.2, crossings_m=(26,), camera_hz=15, width=960, height=540, sector_deg=100, cars=0
)


@pytest.fixture(scope="module")
def drive():
    return Drive(1, SPEC)


@pytest.fixture(scope="module")
def records(drive):
    return list(drive.messages())


@pytest.fixture(scope="module")
def bag(records, tmp_path_factory):
    return write_bag(tmp_path_factory.mktemp("drive") / "bag", records)


@pytest.fixture(scope="module")
def results(bag):
    run_drive(bag, bag.parent / "out", load(), segment=True, bag=True, video=True)
    return bag.parent / "out"


def write_bag(path, records):
    with BagWriter(path) as writer:
        for record in records:
            writer.write(record.topic, record.type, record.arrival_ns, record.fields)
    return path


def changed(record, **changes):
    values = {name: getattr(record, name) for name in ("topic", "type", "arrival_ns", "fields")}
    return type(record)(**values | changes)


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def events(drive, records, **loading):
    clock = VirtualClock(assign_topics(load(**loading), drive.types))
    played = list(clock.play(records))
    seen = [
        event.result.observation
        for event in played
        if isinstance(event, Execution) and event.result.observation
    ]
    return seen, [event for event in played if not isinstance(event, Execution)], clock


def crosswalk(*arguments):
    command = [Path(sys.executable).with_name("crosswalk"), *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_every_tick_has_a_row_and_the_distance_is_right(drive, results):
    ticks = rows(results / "distance.csv")
    assert ",".join(ticks[0]).startswith("stamp_ns,state,distance_m,path_distance_m,sigma_m,track_id,age_ms")
    assert set(np.diff([int(tick["stamp_ns"]) for tick in ticks])) == {5_000_000}
    assert (ticks[0]["state"], ticks[0]["distance_m"]) == ("blind", "nan")
    for tick in ticks[140:]:
        assert float(tick["distance_m"]) == pytest.approx(drive.truth(int(tick["stamp_ns"])), abs=0.5)
    assert {row["sensor"] for row in rows(results / "detections.csv")} == {"camera", "lidar"}


def test_the_output_bag_and_the_video_hold_every_tick_frame_and_scan(results):
    with Bag(results / "outputs") as outputs:
        counts = {name: topic.count for name, topic in outputs.topics.items()}
        labelled = cloud_records(next(outputs.messages(["/spvnas/points"])).message())
    assert counts["/crosswalk/distance"] == counts["/crosswalk/tracks"] == len(rows(results / "distance.csv"))
    assert (counts["/crosswalk/detections"], counts["/spvnas/points"]) == (18 + 12, 12)
    assert len(np.unique(labelled["label"])) > 2
    assert cv2.VideoCapture(str(results / "camera.mp4")).get(cv2.CAP_PROP_FRAME_COUNT) == 18


def test_the_saved_settings_repeat_the_run_exactly(bag, tmp_path):
    run_drive(bag, tmp_path / "first", load(overrides=["front_offset_m=2"]))
    run_drive(bag, tmp_path / "again", load(params=tmp_path / "first/config.yaml"))
    for name in ("distance.csv", "detections.csv", "config.yaml"):
        assert (tmp_path / "first" / name).read_bytes() == (tmp_path / "again" / name).read_bytes()


def test_stages_on_separate_rows_find_the_same(drive, records):
    def camera(**loading):
        seen, _, _ = events(drive, [record for record in records if record.type != POINT_CLOUD], **loading)
        return [(each.stamp_ns, [round(found.x_m, 1) for found in each.detections]) for each in seen]

    whole = camera()
    assert camera(schedule=CONFIG / "schedule_stages.yaml") == whole
    assert len(whole) == 18
    assert any(found for _, found in whole)


def test_one_frame_gives_rows_even_with_its_calibration_recorded_late(drive, records, tmp_path):
    frame = [record for record in records if record.type == COMPRESSED_IMAGE][-1]
    rig = {record.type: record for record in records if record.type in (TF_MESSAGE, CAMERA_INFO)}
    late = [changed(record, arrival_ns=frame.arrival_ns + 10**8) for record in rig.values()]
    run_drive(write_bag(tmp_path / "bag", [frame, *late]), tmp_path / "out", load())
    (row,) = rows(tmp_path / "out/detections.csv")
    assert float(row["distance_m"]) == pytest.approx(drive.truth(int(row["stamp_ns"])), abs=1.2)


def test_without_transforms_it_is_blind_and_says_why(drive, records):
    _, ticks, clock = events(drive, [record for record in records if record.type != TF_MESSAGE])
    assert all(math.isnan(tick.distance_m) for tick in ticks)
    assert any("sensors.lidar.mount" in problem for problem in clock.problems)


def test_a_bad_message_is_refused_and_the_rest_go_on(drive, records):
    index = next(index for index, record in enumerate(records) if record.type == POINT_CLOUD)
    cut = changed(records[index], fields=records[index].fields | {"data": np.zeros(10, np.uint8)})
    seen, _, clock = events(drive, [*records[:index], cut, *records[index + 1 :]])
    assert Counter(each.sensor for each in seen) == {"camera": 18, "lidar": 11}
    assert [problem for problem in clock.problems if problem.startswith("/lidar/points:")]


def test_a_time_offset_moves_that_sensors_stamps(drive, records):
    seen, _, _ = events(drive, records[:20], overrides=["sensors.camera.time_offset_ms=-100"])
    first_ns = {each.sensor: each.stamp_ns for each in reversed(seen)}
    assert first_ns == {"camera": START_NS - 100_000_000, "lidar": START_NS}


def test_a_gap_of_years_is_skipped(drive, records):
    _, ticks, clock = events(drive, [changed(records[0], arrival_ns=0), *records[:20]])
    assert len(ticks) < 2100
    assert any("silent" in problem for problem in clock.problems)


def test_a_failed_run_leaves_earlier_results_whole(records, tmp_path):
    scan = next(record for record in records if record.type == POINT_CLOUD)
    bag = write_bag(tmp_path / "bag", [changed(scan, fields=scan.fields | {"data": np.zeros(1, np.uint8)})])
    (tmp_path / "out").mkdir()
    (tmp_path / "out/distance.csv").write_text("earlier")
    with pytest.raises(InputError, match="no frame could be used"):
        run_drive(bag, tmp_path / "out", load())
    assert {path.name: path.read_text() for path in (tmp_path / "out").iterdir()} == {
        "distance.csv": "earlier"
    }


def test_a_scan_that_repeats_while_the_vehicle_moves_is_blind(drive, records):
    first = next(record.fields for record in records if record.type == POINT_CLOUD)
    frozen = [
        replace(record, fields=record.fields | {k: v for k, v in first.items() if k != "header"})
        if record.type == POINT_CLOUD
        else record
        for record in records
    ]
    events = VirtualClock(assign_topics(load(), drive.types)).play(frozen)
    seen = [
        event.result.observation for event in events if isinstance(event, Execution) and event.row == "lidar"
    ]
    assert seen[0].view and "frozen" in seen[-1].blind_reason


def test_neither_the_video_nor_the_users_own_config_is_replaced(drive, tmp_path):
    with VideoWriter(tmp_path / "camera.mp4", 10) as video:
        video.write(drive.picture(START_NS))
    original = (tmp_path / "camera.mp4").read_bytes()
    settings = load(overrides=["sensors.camera.hfov_deg=70", "sensors.camera.mount.xyz_m=[0, 0, 1.5]"])
    with pytest.raises(InputError, match="would replace the input"):
        run_drive(tmp_path / "camera.mp4", tmp_path, settings, video=True)
    assert (tmp_path / "camera.mp4").read_bytes() == original
    for _ in range(2):
        run_drive(tmp_path / "camera.mp4", tmp_path, settings)
    (tmp_path / "config.yaml").write_text("mine: true")
    with pytest.raises(InputError, match="not from a run"):
        run_drive(tmp_path / "camera.mp4", tmp_path, settings)


def test_task_times_cover_every_task(drive):
    assert measure_task_ms(drive, load()).keys() == {"camera", "lidar", "tracker"}


def test_pictures_need_only_a_field_of_view_and_a_height(drive, tmp_path):
    (tmp_path / "pictures").mkdir()
    for index in range(12):
        cv2.imwrite(str(tmp_path / f"pictures/{index}.jpg"), drive.picture(START_NS + index * 10**8))
    command = ["run", tmp_path / "pictures", "--out", tmp_path / "out", "--fov", str(SPEC.hfov_deg)]
    refused = crosswalk(*command)
    assert refused.returncode == 1
    assert "--camera-height" in refused.stderr

    ahead_m, _, height_m = drive.camera.base_from_sensor[:3, 3]
    assert crosswalk(*command, "--camera-height", str(height_m)).returncode == 0
    last_m = float(rows(tmp_path / "out/distance.csv")[-1]["distance_m"])
    assert last_m == pytest.approx(drive.truth(START_NS + 11 * 10**8) - ahead_m, rel=0.15)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing"], "missing"),
        (["x", "--schedule", "gone.yaml"], "gone.yaml"),
        (["x", "--set", "trackr.a=1"], "tracker"),
    ],
)
def test_bad_input_gets_one_line_and_a_failure(arguments, cause, tmp_path):
    result = crosswalk("run", *arguments, "--out", tmp_path / "out")
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert cause in result.stderr
    assert not (tmp_path / "out").exists()
