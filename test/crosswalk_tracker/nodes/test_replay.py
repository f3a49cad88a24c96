import json
import math
import os
import shutil
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from crosswalk_tracker.core.observation import Observation
from crosswalk_tracker.lab.simulation.drive import Drive
from crosswalk_tracker.lab.simulation.spec import DriveSpec
from crosswalk_tracker.nodes.graph import Playback, replay_graph
from crosswalk_tracker.pipeline.outputs import topics
from crosswalk_tracker.pipeline.outputs.detections import decode_detections
from crosswalk_tracker.pipeline.settings import CONFIG, load
from crosswalk_tracker.tracking.estimate import Estimate
from perception_io.clouds import cloud_records
from perception_io.messages.headers import stamp_ns
from perception_io.recordings.bag_writer import BagWriter
from perception_io.ros import diagnostics
from perception_io.ros.launching.environment import localhost_only

pytestmark = pytest.mark.live

SPEC = DriveSpec(
    duration_s=2.5, speed_kmh=18, crossings_m=(24,), width=640, height=360, sector_deg=60, cars=0
)


@pytest.fixture(scope="module")
def drive():
    return Drive(0, SPEC)


@pytest.fixture(scope="module")
def bag(drive, tmp_path_factory):
    """The drive, and a command that must never be replayed."""
    folder = tmp_path_factory.mktemp("replay") / "bag"
    with BagWriter(folder, "mcap") as writer:
        for record in drive.messages():
            writer.write(record.topic, record.type, record.arrival_ns, record.fields)
        writer.write("/cmd_vel", "geometry_msgs/msg/Twist", record.arrival_ns, {})
    return folder


@pytest.fixture(scope="module")
def replay(shared_domain, bag, tmp_path_factory):
    """The paper's table on the bag, once through, on a machine without tf2_msgs."""
    site = tmp_path_factory.mktemp("site")
    (site / "sitecustomize.py").write_text("import sys; sys.modules['tf2_msgs'] = None")
    heard = SimpleNamespace(
        distances=shared_domain.listen(*topics.DISTANCE),
        detections=shared_domain.listen(*topics.DETECTIONS, reliable=True),
        clouds=shared_domain.listen(*topics.labelled_points("lidar"), keep=30),
    )
    path = os.pathsep.join([str(site), *sys.path])  # a sourced ROS is found through PYTHONPATH
    launcher = shared_domain.launch("--bag", bag, "--rate", 0.5, environment={"PYTHONPATH": path})
    shared_domain.until(lambda: heard.detections)
    heard.traces = shared_domain.traces(launcher)
    heard.topics = dict(shared_domain.node.get_topic_names_and_types())
    shared_domain.until(lambda: launcher.poll() is not None)
    heard.status = launcher.returncode
    return heard


def test_the_distance_counts_down_with_the_truth(replay, drive):
    found = [message for message in replay.distances if math.isfinite(message.range)]
    errors_m = [abs(message.range - drive.truth(stamp_ns(message.header))) for message in found]
    assert found[0].range - found[-1].range > 3
    assert np.median(errors_m) < 0.5
    assert all(message.range <= message.max_range and message.variance > 0 for message in found)


def test_the_road_is_never_called_clear_before_it_is_seen(replay):
    assert math.isnan(replay.distances[0].range)


def test_no_frame_is_processed_twice(replay):
    observations = [decode_detections(message, ["camera", "lidar"]) for message in replay.detections]
    frames = [(observation.sensor, observation.stamp_ns) for observation in observations]
    assert len(frames) == len(set(frames))
    assert {observation.sensor for observation in observations if observation.detections} == {
        "camera",
        "lidar",
    }


def test_three_processes_start_at_their_offsets_and_never_early(replay, shared_domain):
    runs = [run for status in shared_domain.statuses for run in diagnostics.runs_of(status)]
    rows = {"camera_0": 0, "camera_1": 5, "camera_2": 10}
    phases_ms = [(run.start_ns / 1e6 - rows[run.worker]) % 15 for run in runs if run.worker in rows]
    assert np.mean(np.array(phases_ms) < 5) > 0.5  # a third, if the rows ignored their slots
    assert len({shared_domain.status(row)["pid"] for row in rows}) == 3


def test_labelled_clouds_keep_the_inputs_header_and_order(replay, drive):
    cloud = replay.clouds[-1]
    points, given = cloud_records(cloud).ravel(), drive.points(stamp_ns(cloud.header))
    assert cloud.header.frame_id == "lidar"
    np.testing.assert_array_equal(np.column_stack([points[axis] for axis in "xyz"]), given[:, :3])
    assert len(set(points["label"])) > 1
    assert len(set(zip(points["label"], points["rgb"].view("u4"), strict=True))) == len(set(points["label"]))
    assert 0 < points["confidence"].max() <= 1


def test_only_sensors_are_played(replay):
    assert "/odom" in replay.topics
    assert "/cmd_vel" not in replay.topics


def test_the_launcher_ends_with_the_bag_and_leaves_nothing(replay):
    assert replay.status == 0
    assert [path for path in replay.traces if path.exists()] == []


def test_stages_in_separate_rows_find_the_crossing_again_in_each_loop(domain, bag, drive):
    from crosswalk_tracker.nodes.watch import watch

    settings = load(schedule=CONFIG / "schedule_stages.yaml", overrides=["tracker.max_delay_ms=2000"])
    table = {name: row for name, row in settings.schedule.items() if row.task in ("camera", "tracker")}
    assert any(row.first_stage for row in table.values())
    graph = replay_graph(settings.model_copy(update={"schedule": table}), Playback(bag, loop=True))
    errors_m, last_ns, loops = {}, 0, 0
    with closing(watch(graph)) as events:
        for event in events:
            if isinstance(event, Estimate):
                loops, last_ns = loops + (event.stamp_ns < last_ns), event.stamp_ns
                if event.state == "crossing":
                    errors_m.setdefault(loops, []).append(abs(event.distance_m - drive.truth(last_ns)))
            assert not isinstance(event, Observation) or event.sensor == "camera"
            if sum(len(errors) > 100 for errors in errors_m.values()) == 2 or loops > 30:
                break
    assert len(errors_m) >= 2
    assert all(np.median(errors) < 1.5 for errors in errors_m.values())
    assert not graph.workspace.path.exists()


def test_the_launch_files_get_a_process_for_each_row_on_this_host_only(domain, bag):
    asked = domain.launch("--describe", "--no-segmentation", "--bag", bag, stdout=subprocess.PIPE)
    graph = json.load(asked.stdout)
    shutil.rmtree(graph["workspace"])
    names = {"camera_0", "camera_1", "camera_2", "lidar", "tracker", "bag_player"}
    assert {process["name"] for process in graph["processes"]} == names and graph["use_sim_time"]
    assert all(localhost_only().items() <= process["environment"].items() for process in graph["processes"])


def is_gone(path):
    try:  # an orphan stays a zombie where the container's first process reaps none
        return not path.exists() or (path.parts[1] == "proc" and not (path / "cmdline").read_bytes())
    except OSError:
        return True


@pytest.fixture
def looping(domain, bag, tmp_path):
    table = {"lidar": {"task": "lidar", "trigger": "event"}, "tracker": {"task": "tracker", "period_ms": 5}}
    (tmp_path / "table.yaml").write_text(json.dumps({"schedule": table}))
    return domain.launch("--bag", bag, "--loop", "--schedule", tmp_path / "table.yaml")


def test_workers_stop_and_tidy_up_when_their_launcher_is_killed(domain, looping):
    detections = domain.listen(*topics.DETECTIONS)
    domain.until(lambda: detections)
    traces = domain.traces(looping)
    looping.send_signal(signal.SIGKILL)
    domain.until(lambda: all(map(is_gone, traces)))


def test_workers_stop_when_their_launcher_is_killed_while_they_start(domain, looping):
    children = Path(f"/proc/{looping.pid}/task/{looping.pid}/children")
    domain.until(lambda: len(children.read_text().split()) == 3)
    traces = [Path("/proc", child) for child in children.read_text().split()]
    looping.send_signal(signal.SIGKILL)
    domain.until(lambda: all(map(is_gone, traces)))


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["--bag", "no_such_bag"], "no_such_bag"),
        (["--set", "tracker.silense_ms=300"], "did you mean 'silence_ms'"),
        (["--loop"], "need --bag"),
        (["--namespace", "two words"], "two words"),
        (["--set", "sensors.camera.topic=not a topic"], "not a topic"),
    ],
)
def test_a_bad_launch_gets_one_line(domain, arguments, reason):
    launcher = domain.launch("--set", "front_offset_m=1", *arguments, stderr=subprocess.PIPE, text=True)
    (line,) = launcher.communicate(timeout=120)[1].splitlines()
    assert launcher.returncode == 1
    assert reason in line
