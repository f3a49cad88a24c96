import pytest

from crosswalk_tracker.pipeline.retiming import timed_records
from crosswalk_tracker.pipeline.settings import load
from crosswalk_tracker.pipeline.topics import assign_topics
from perception_io.messages.conversion import header
from perception_io.messages.topics import ODOMETRY, POINT_CLOUD
from perception_io.recordings.bag_writer import BagWriter
from perception_io.recordings.bags import Bag

WALL_NS = 1_700_000_000 * 10**9
STEP_NS = 100_000_000


def play(folder, lidar_start_ns, odometry_start_ns, pace=1, overrides=()):
    with BagWriter(folder / "bag") as writer:
        for step in range(5):
            arrival_ns = WALL_NS + step * STEP_NS * pace
            writer.write(
                "/odom", ODOMETRY, arrival_ns, {"header": header(odometry_start_ns + step * STEP_NS, "")}
            )
            writer.write(
                "/points",
                POINT_CLOUD,
                arrival_ns + 1,
                {"header": header(lidar_start_ns + step * STEP_NS, "")},
            )
    with Bag(folder / "bag") as bag:
        notes = []
        records = timed_records(bag, assign_topics(load(overrides=overrides), bag.types), notes.append)
        return [record.arrival_ns for record in records if record.topic == "/odom"], notes


@pytest.mark.parametrize(("start_ns", "pace"), [(0, 3), (WALL_NS - 10**15, 1), (WALL_NS + 37 * 10**9, 1)])
def test_sensors_that_agree_outvote_the_recorder(start_ns, pace, tmp_path):
    arrivals_ns, notes = play(tmp_path, start_ns, start_ns, pace)
    assert arrivals_ns[1:] == [start_ns + step * STEP_NS for step in range(1, 5)]
    assert "recorder's clock" in notes[0]


@pytest.mark.parametrize(
    ("lidar_ns", "odometry_ns"), [(WALL_NS, WALL_NS), (10**11, WALL_NS), (10**11, 10**12)]
)
def test_otherwise_arrival_times_stand(lidar_ns, odometry_ns, tmp_path):
    assert play(tmp_path, lidar_ns, odometry_ns) == ([WALL_NS + step * STEP_NS for step in range(5)], [])


def test_a_time_offset_counts(tmp_path):
    overrides = ["sensors.lidar.time_offset_ms=-37000"]
    assert play(tmp_path, 137 * 10**9, 100 * 10**9, overrides=overrides)[0][0] == 100 * 10**9
