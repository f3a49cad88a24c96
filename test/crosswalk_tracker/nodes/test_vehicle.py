"""One graph on live sensors whose driver has default DDS settings. The last test stops it."""

import json
import math
import os
import signal
import subprocess
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from crosswalk_tracker.pipeline.outputs import topics
from crosswalk_tracker.pipeline.outputs.detections import decode_detections
from perception_io.messages.images import decode_image
from perception_io.messages.topics import IMAGE

pytestmark = pytest.mark.live

SENSORS = ["camera", "lidar", "rear"]
DISTANCE_M = 18  # the driver's crossing is 20 m from the base frame
TABLE = {
    "camera_a": {"task": "camera", "trigger": "event", "cpu": 4095},
    "camera_b": {"task": "camera", "period_ms": 15},
    "rear": {"task": "camera", "sensor": "rear", "period_ms": 50},
    "lidar_a": {"task": "lidar", "period_ms": 40},
    "lidar_b": {"task": "lidar", "period_ms": 40, "offset_ms": 20},
    "tracker": {"task": "tracker", "period_ms": 5},
}
SENSOR_SETTINGS = {
    "camera": {"topic": "image"},
    "lidar": {"topic": "/lidar/points"},
    "rear": {"topic": "/rear/image", "hfov_deg": 60, "mount": {"xyz_m": [0, 0, 1.5], "rpy_deg": [0, 0, 180]}},
}


def start_driver(domain):
    # 1 MB images overflow the default shared-memory segment, and need a receive buffer that holds one.
    roomy = int(Path("/proc/sys/net/core/rmem_max").read_text()) >= 1 << 21
    size = {"width": 800, "height": 450, "jpeg": not roomy, "camera_hz": 10, "sector_deg": 30}
    return domain.start("benchmarks/live_peers.py", "driver", json.dumps(size))


@pytest.fixture(scope="module")
def car(shared_domain, tmp_path_factory):
    pytest.importorskip("tf2_msgs", reason="`make setup` generates tf2_msgs only where there is a compiler")
    params = tmp_path_factory.mktemp("vehicle") / "car.yaml"
    values = {"schedule": TABLE, "sensors": SENSOR_SETTINGS, "front_offset_m": 2, "odometry_topic": "/odom"}
    params.write_text(json.dumps(values))
    remaps = ["image:=/camera/image_raw", "crosswalk/distance:=/brake/distance"]
    car = SimpleNamespace(
        driver=start_driver(shared_domain),
        launcher=shared_domain.launch(
            "--params", params, "--namespace", "car", *(f"--remap={r}" for r in remaps)
        ),
        distances=shared_domain.listen("/brake/distance", topics.DISTANCE.type, keep=1),
        detections=shared_domain.listen("/car/crosswalk/detections", topics.DETECTIONS.type, reliable=True),
    )

    def gives_the_distance():
        car.distances.clear()
        shared_domain.until(lambda: car.distances and abs(car.distances[-1].range - DISTANCE_M) < 1)

    def frames(sensor):
        observations = (decode_detections(message, SENSORS) for message in car.detections)
        return [observation for observation in observations if observation.sensor == sensor]

    car.gives_the_distance, car.frames = gives_the_distance, frames
    shared_domain.until(lambda: shared_domain.rows == TABLE.keys())
    return car


def test_large_best_effort_images_arrive_and_give_the_distance_from_the_bumper(car, shared_domain):
    shared_domain.until(lambda: sum(bool(frame.detections) for frame in car.frames("camera")) >= 10)
    car.gives_the_distance()
    assert shared_domain.status("tracker")["name"] == "/car/tracker"


def test_staggered_lidar_rows_share_the_scans(car, shared_domain):
    shared_domain.until(lambda: all(int(shared_domain.status(row)["runs"]) for row in ("lidar_a", "lidar_b")))
    stamps_ns = [frame.stamp_ns for frame in car.frames("lidar")]
    assert len(stamps_ns) == len(set(stamps_ns)) > 1


def test_diagnostics_say_what_took_effect(car, shared_domain):
    assert shared_domain.status("camera_a")["pinned"] == "no: this machine has no CPU 4095"
    tracker = shared_domain.status("tracker")
    is_real_time = os.sched_getscheduler(int(tracker["pid"])) == os.SCHED_FIFO
    assert tracker["priority"].startswith("SCHED_FIFO" if is_real_time else "ordinary")
    shared_domain.until(lambda: "set sensors.rear.topic" in shared_domain.status("rear")["message"])


def test_reliable_subscribers_get_every_output(car, shared_domain):
    outputs = [topics.PATH_DISTANCE, topics.TRACKS, topics.MARKERS, topics.overlay("camera")]
    heard = [shared_domain.listen(f"/car/{topic}", kind, reliable=True, keep=1) for topic, kind in outputs]
    shared_domain.until(lambda: all(heard) and heard[2][-1].markers[0].points)
    assert decode_image(heard[3][-1]).pixels.shape == (450, 800, 3)


def test_a_reliable_subscriber_that_hangs_does_not_hold_up_the_tick(car, shared_domain):
    script = (
        "import os, rclpy, signal, sensor_msgs.msg as m; rclpy.init(); node = rclpy.create_node('slow');"
        "hang = lambda _: os.kill(os.getpid(), signal.SIGSTOP);"
        "node.create_subscription(m.Range, '/brake/distance', hang, 1); rclpy.spin(node)"
    )
    slow = shared_domain.start("-c", script)
    shared_domain.until(lambda: "(stopped)" in Path(f"/proc/{slow.pid}/status").read_text())
    ticks = shared_domain.listen("/brake/distance", topics.DISTANCE.type)
    try:
        shared_domain.until(lambda: len(ticks) > 600)
    finally:
        slow.kill()


def test_parameters_are_described_bounded_and_read_only(car, shared_domain):
    from rcl_interfaces.srv import DescribeParameters, GetParameters

    names = ["front_offset_m", "schedule.lidar_b.offset_ms"]
    values = shared_domain.call(GetParameters, "/car/tracker/get_parameters", names=names).values
    assert [value.double_value for value in values] == [2, 20]
    for described in shared_domain.call(
        DescribeParameters, "/car/rear/describe_parameters", names=names
    ).descriptors:
        assert described.description and described.read_only and described.floating_point_range


def test_a_bad_message_is_refused_and_the_row_goes_on(car, shared_domain):
    from perception_io.messages.conversion import header, image
    from perception_io.ros.ports import Outlet

    pid, camera = shared_domain.status("rear")["pid"], Outlet(shared_domain.node, "/rear/image", IMAGE)
    black = {"header": header(0, "rear"), **image(np.zeros((240, 320), np.uint8))}

    def sending(fields, word):
        camera.publish(fields)
        return word in shared_domain.status("rear")["message"]

    shared_domain.until(lambda: sending(black | {"height": 480}, "refused a message"))
    shared_domain.until(lambda: sending(black, "rear is blind"))
    assert car.frames("rear")[-1].view is None
    assert shared_domain.status("rear")["pid"] == pid


def test_a_deactivated_row_leaves_its_frames_to_the_others(car, shared_domain):
    from lifecycle_msgs.msg import Transition
    from lifecycle_msgs.srv import ChangeState

    def change(label):
        shared_domain.call(ChangeState, "/car/camera_a/change_state", transition=Transition(label=label))

    change("deactivate")
    shared_domain.until(lambda: shared_domain.status("camera_a")["message"] == "not active")
    runs, others = shared_domain.status("camera_a")["runs"], int(shared_domain.status("camera_b")["runs"])
    shared_domain.until(lambda: int(shared_domain.status("camera_b")["runs"]) > others + 15)
    assert shared_domain.status("camera_a")["runs"] == runs
    change("activate")
    shared_domain.until(lambda: shared_domain.status("camera_a")["runs"] != runs)


@pytest.mark.parametrize("row", ["camera_a", "tracker"])
def test_a_killed_row_comes_back(car, shared_domain, row):
    car.traces = getattr(car, "traces", []) + shared_domain.traces(car.launcher)
    pid = shared_domain.status(row)["pid"]
    os.kill(int(pid), signal.SIGKILL)
    shared_domain.until(
        lambda: shared_domain.status(row)["pid"] != pid and int(shared_domain.status(row)["runs"])
    )
    car.gives_the_distance()
    stamps_ns = [frame.stamp_ns for frame in car.frames("camera")]
    assert len(stamps_ns) == len(set(stamps_ns))


def test_silence_gives_nan_and_the_example_consumer_calls_it_unsafe(car, shared_domain, tmp_path):
    printed = tmp_path / "printed"
    with printed.open("w") as file:
        shared_domain.start(
            "examples/consumer.py", "--ros-args", "-r", "__ns:=/car", stdout=file, stderr=subprocess.STDOUT
        )

    def says(words):
        start = len(printed.read_text())
        shared_domain.until(lambda: words in printed.read_text()[start:])

    says("next crossing in 1")
    car.driver.terminate()
    shared_domain.until(lambda: math.isnan(car.distances[-1].range))
    says("unsafe: blind")
    shared_domain.until(lambda: "camera is silent" in shared_domain.status("tracker")["message"])

    traces = getattr(car, "traces", []) + shared_domain.traces(car.launcher)
    car.launcher.terminate()
    assert car.launcher.wait(60) == 0
    assert [path for path in traces if path.exists()] == []
    says("unsafe: silent")
