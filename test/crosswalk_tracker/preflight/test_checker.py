import copy
import json
import re

import numpy as np
import pytest
from typer.testing import CliRunner

from crosswalk_tracker.cli import app
from crosswalk_tracker.lab.simulation.drive import START_NS, Drive
from crosswalk_tracker.lab.simulation.spec import DriveSpec
from crosswalk_tracker.offline.check import check_recording
from crosswalk_tracker.pipeline.settings import load
from crosswalk_tracker.preflight.topics import qos_findings
from perception_io.messages.conversion import build, stamp
from perception_io.messages.headers import stamp_ns
from perception_io.recordings.bag_writer import BagWriter

IMAGE, INFO, CLOUD, ODOMETRY, STATIC = (
    "/camera/image_raw",
    "/camera/camera_info",
    "/lidar/points",
    "/odom",
    "/tf_static",
)


@pytest.fixture(scope="module")
def drive():
    spec = DriveSpec(
        duration_s=3,
        camera_hz=10,
        width=480,
        height=270,
        jpeg=False,
        beams=32,
        sector_deg=90,
        pitching_deg=1.5,
    )
    return [(record, record.message()) for record in Drive(1, spec).messages()]


@pytest.fixture
def check(drive, tmp_path):
    """What is not fine once `spoil` has had each message of `topic`. It returns False to drop one."""

    def run(topic=None, spoil=None, *overrides):
        with BagWriter(tmp_path / "bag", "mcap") as writer:
            for record, message in drive:
                message = copy.deepcopy(message) if record.topic == topic else message
                if record.topic != topic or spoil(message) is not False:
                    writer.write(record.topic, record.type, record.arrival_ns, message)
        findings = check_recording(tmp_path / "bag", load(overrides=overrides))
        assert all(bool(finding.fix) == (finding.level != "ok") for finding in findings)
        return "\n".join("|".join(finding) for finding in findings if finding.level != "ok")

    return run


def restamp(change):
    def spoil(message):
        message.header.stamp = build("builtin_interfaces/msg/Time", stamp(change(stamp_ns(message.header))))

    return spoil


def put(path, value):
    def spoil(message):
        *owners, name = path.split(".")
        for owner in owners:
            message = message[int(owner)] if owner.isdigit() else getattr(message, owner)
        setattr(message, name, value(getattr(message, name)) if callable(value) else value)

    return spoil


def drop(message):
    return False


def flatten_intensity(message):
    message.data.view(np.float32)[3::4] = 7


def body_frame(message):
    message.transforms[0].transform.rotation = build("geometry_msgs/msg/Quaternion", {})


def turn_twist_into_world(message):
    """The odometry frame is turned a quarter, and the twist given in it."""
    pose, linear = message.pose.pose, message.twist.twist.linear
    pose.position.x, pose.position.y = -pose.position.y, pose.position.x
    pose.orientation.z, pose.orientation.w = (
        pose.orientation.w + pose.orientation.z,
        pose.orientation.w - pose.orientation.z,
    )
    linear.x, linear.y = -linear.y, linear.x


def lose_pose_and_turn_twist(message):
    turn_twist_into_world(message)
    message.pose.pose.orientation = build("geometry_msgs/msg/Quaternion", {"w": 0.0})


def jump(message):
    message.pose.pose.position.y += 20 * (stamp_ns(message.header) > START_NS + 10**9)


FAULTS = {
    "zero stamps": (CLOUD, restamp(lambda ns: 0), r"error\|lidar\|.*stamps are zero"),
    "uptime": (CLOUD, restamp(lambda ns: ns - START_NS + 500 * 10**9), r"error\|lidar\|.*uptime"),
    "TAI": (
        CLOUD,
        restamp(lambda ns: ns + 37 * 10**9),
        r"error.*TAI.*sensors.lidar.time_offset_ms to -37000$",
    ),
    "odometry's clock": (ODOMETRY, restamp(lambda ns: ns - 5 * 10**9), r"error\|odometry.*5.00 s behind"),
    "stuck stamps": (IMAGE, restamp(lambda ns: ns // 300_000_000 * 300_000_000), "repeats a stamp"),
    "end of sweep": (CLOUD, restamp(lambda ns: ns + 55_000_000), r"end of their sweep.*to -50$"),
    "no transforms": (STATIC, drop, r"error\|lidar\|no static transform.*sensors.lidar.mount"),
    "body frame": (STATIC, body_frame, r"error\|camera\|.*z forward"),
    "wrong height": (
        STATIC,
        put("transforms.1.transform.translation.z", lambda z: z + 0.4),
        r"finds the road 0\.[34]",
    ),
    "no calibration": (INFO, drop, r"error\|camera\|no CameraInfo.*sensors.camera.calibration"),
    "zero K": (INFO, put("k", np.zeros(9)), r"error\|camera\|.*not calibrated.*sensors.camera.calibration"),
    "another size": (INFO, put("height", 360), r"error\|camera\|.*480 x 360"),
    "K of another size": (INFO, put("k", lambda k: k * 2), "principal point"),
    "covered lens": (IMAGE, put("data", np.zeros_like), r"error\|camera\|blind"),
    "flat intensity": (CLOUD, flatten_intensity, r"error\|lidar\|blind.*intensity"),
    "short clouds": (CLOUD, put("data", lambda data: data[:64]), r"error\|lidar\|.*refused.*64 bytes"),
    "odd encoding": (IMAGE, put("encoding", "32FC1"), r"error\|camera\|.*32FC1"),
    "no odometry": (ODOMETRY, drop, r"warning\|odometry\|there is none"),
    "odometry stops": (
        ODOMETRY,
        lambda message: stamp_ns(message.header) < START_NS + 10**9,
        r"stops for 2\.\d s",
    ),
    "odometry jumps": (ODOMETRY, jump, r"jumps 1 time.*20"),
    "world twist": (ODOMETRY, turn_twist_into_world, "given in the world frame"),
    "world twist alone": (ODOMETRY, lose_pose_and_turn_twist, "given in the world frame"),
    "km/h": (ODOMETRY, put("twist.twist.linear.x", lambda x: x * 3.6), "does not match the poses"),
}


def test_a_sound_drive_has_no_complaint(check):
    assert check() == ""


@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_is_named_with_its_fix(fault, check):
    topic, spoil, expected = FAULTS[fault]
    assert re.search(expected, check(topic, spoil), re.MULTILINE)


def test_a_late_camera_is_measured_and_the_fix_mends_it(check):
    late = restamp(lambda ns: ns + 100_000_000)
    offset_ms = int(re.search(r"later than the odometry.*time_offset_ms to (\S+)", check(IMAGE, late))[1])
    assert offset_ms == pytest.approx(-100, abs=15)
    assert check(IMAGE, late, f"sensors.camera.time_offset_ms={offset_ms}") == ""


def test_the_command_fails_on_an_error_and_lists_what_a_bag_holds(tmp_path):
    with BagWriter(tmp_path / "bag") as writer:
        writer.write("/packets", "std_msgs/msg/String", 1, {})
    result = CliRunner().invoke(app, ["check", str(tmp_path / "bag"), "--json"])
    assert result.exit_code == 1
    assert "/packets (std_msgs/msg/String)" in json.loads(result.stdout)["text"]


@pytest.mark.parametrize(
    ("topic", "publishers", "levels"),
    [
        (STATIC, [("a", True, True), ("b", True, False)], ["error"]),
        (CLOUD, [("a", False, False)], ["ok"]),
        (CLOUD, [("a", True, False), ("b", True, False)], ["warning"]),
    ],
)
def test_qos(topic, publishers, levels):
    assert [finding.level for finding in qos_findings(topic, publishers)] == levels


def test_the_real_camera_whose_clock_is_50_ms_off(data):
    findings = check_recording(data / "drives/turn_over_two_zebras", load())
    assert not [finding for finding in findings if finding.level == "error"]
    assert int(re.search(r"stamps (\d+) ms \(give", str(findings))[1]) == pytest.approx(50, abs=25)
