import shutil
import sqlite3
import struct
import tracemalloc

import numpy as np
import pytest
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from perception_io.errors import InputError
from perception_io.messages.conversion import header, serialize, typestore
from perception_io.messages.topics import COMPRESSED_IMAGE, TF_MESSAGE, TWIST
from perception_io.recordings.bag_writer import BagWriter
from perception_io.recordings.bags import Bag

START_NS = 1_700_000_000_000_000_000
NOISE = np.random.default_rng(0).integers(0, 64, (24, 100_000), np.uint8)
MESSAGES = [
    (topic, type_name, stamp_ns, bytes(serialize(type_name, {"header": header(stamp_ns, "a"), **fields})))
    for index, picture in enumerate(NOISE)
    for topic, type_name, stamp_ns, fields in (
        ("/image", COMPRESSED_IMAGE, START_NS + 100 * index, {"data": picture}),
        ("/twist", TWIST, START_NS + 100 * index + 50, {}),
    )
]


def write_ros2(path, storage, mode="NONE", messages=MESSAGES):
    writer = rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[storage])
    writer.set_compression(rosbag2.CompressionMode[mode], rosbag2.CompressionFormat.ZSTD)
    with writer:
        kinds = {message[:2] for message in messages} | {("/silent", TWIST)}
        connections = {kind[0]: writer.add_connection(*kind, typestore=typestore()) for kind in sorted(kinds)}
        for topic, _, arrival_ns, cdr in messages:
            writer.write(connections[topic], arrival_ns, cdr)
    return next(file for file in path.iterdir() if file.suffix != ".yaml")


def write_ros1(path, compression=None):
    path.mkdir()
    writer, store = rosbag1.Writer(path / "drive.bag"), get_typestore(Stores.ROS1_NOETIC)
    if compression:
        writer.set_compression(rosbag1.Writer.CompressionFormat[compression])
    writer.chunk_threshold = 1 << 18
    with writer:
        kinds = sorted({message[:2] for message in MESSAGES})
        connections = {
            topic: writer.add_connection(topic[1:], name, typestore=store) for topic, name in kinds
        }
        for topic, type_name, arrival_ns, cdr in MESSAGES:
            writer.write(connections[topic], arrival_ns, typestore().cdr_to_ros1(cdr, type_name))
    return writer.path


def write_unchunked_mcap(path):
    """As rosbag2's `fastwrite` preset leaves it: no chunks and no index."""

    def record(opcode, numbers, *texts):
        body = numbers + b"".join(struct.pack("<I", len(text)) + text.encode() for text in texts)
        return struct.pack("<BQ", opcode, len(body)) + body

    kinds = sorted({message[:2] for message in MESSAGES})
    data = b"\x89MCAP0\r\n" + record(1, b"", "ros2", "")
    for key, (topic, type_name) in enumerate(kinds, 1):
        data += record(3, struct.pack("<H", key), type_name, "", "")
        data += record(4, struct.pack("<HH", key, key), topic, "cdr", "")
    for *kind, arrival_ns, cdr in MESSAGES:
        data += record(5, struct.pack("<HIQQ", kinds.index(tuple(kind)) + 1, 0, arrival_ns, 0) + cdr)
    path.mkdir()
    (path / "drive.mcap").write_bytes(data + record(2, bytes(20)) + data[:8])
    return path / "drive.mcap"


WRITERS = {
    **{
        f"{storage} {mode}".lower(): lambda path, form=(storage, mode): write_ros2(path, *form)
        for storage in ("SQLITE3", "MCAP")
        for mode in ("NONE", "FILE", "MESSAGE")
    },
    "mcap zstd chunks": lambda path: write_ros2(path, "MCAP", "STORAGE"),
    "mcap unchunked": write_unchunked_mcap,
    **{
        f"ros1 {name}".lower(): lambda path, name=name: write_ros1(path, name)
        for name in (None, "BZ2", "LZ4")
    },
}


@pytest.fixture(scope="module", params=WRITERS)
def file(request, tmp_path_factory):
    return WRITERS[request.param](tmp_path_factory.mktemp("bags") / "drive")


def read(path, topics=None):
    with Bag(path) as bag:
        found = [
            (record.topic, record.type, record.arrival_ns, bytes(record.cdr))
            for record in bag.messages(topics)
        ]
        return found, bag.problems


def test_every_container_gives_the_same_records(file):
    assert read(file.parent) == (MESSAGES, [])
    with Bag(file) as bag:
        assert {name: topic.count for name, topic in bag.topics.items()} == {"/image": 24, "/twist": 24}
        assert (bag.start_ns, bag.end_ns) == (START_NS, MESSAGES[-1][2])
        assert [record.message().header.stamp.nanosec for record in bag.messages(["/twist"])][:2] == [50, 150]


@pytest.mark.parametrize("zeros", [0, 5000])
def test_a_bag_cut_off_by_a_power_loss(file, zeros, tmp_path):
    data = file.read_bytes()
    (tmp_path / file.name).write_bytes(data[: int(0.7 * len(data))] + bytes(zeros))
    found, problems = read(tmp_path)
    assert len(found) >= 28
    assert found[:28] == MESSAGES[:28]
    assert all(message in MESSAGES for message in found[:-2])
    assert "cut off" in " ".join(problems)
    assert [path.name for path in tmp_path.iterdir()] == [file.name]


def test_a_database_whose_log_was_never_merged(tmp_path):
    file = write_ros2(tmp_path / "drive", "SQLITE3", messages=MESSAGES[:2])
    recorder = sqlite3.connect(file, isolation_level=None)
    recorder.execute("PRAGMA journal_mode = WAL")
    recorder.execute("INSERT INTO messages (topic_id, timestamp, data) VALUES (1, ?, ?)", MESSAGES[2][2:])
    left = shutil.copytree(file.parent, tmp_path / "left")
    recorder.close()
    before = {path: path.read_bytes() for path in left.iterdir()}
    found, problems = read(left)
    assert found == MESSAGES[:3]
    assert "did not close" in problems[0]
    assert {path: path.read_bytes() for path in left.iterdir()} == before


def test_a_damaged_chunk_costs_only_its_own_messages(tmp_path):
    file = write_ros2(tmp_path / "drive", "MCAP", "STORAGE")
    head, magic, tail = file.read_bytes().rpartition(b"\x28\xb5\x2f\xfd")
    file.write_bytes(head.replace(magic, b"junk", 1) + magic + tail)
    found, problems = read(file)
    assert found == MESSAGES[-len(found) :]
    assert 20 < len(found) < len(MESSAGES)
    assert "is damaged" in problems[0]


@pytest.mark.parametrize("before", [TWIST.encode(), b"cdr"])
def test_damage_in_the_unused_part_of_an_mcap_definition_loses_nothing(before, tmp_path):
    path = write_unchunked_mcap(tmp_path / "drive")
    path.write_bytes(path.read_bytes().replace(before + bytes(4), before + b"\xff" * 4, 1))
    assert read(path) == (MESSAGES, [])


@pytest.mark.parametrize("storage", ["SQLITE3", "MCAP"])
def test_a_bag_written_topic_by_topic_is_read_in_order_of_time(storage, tmp_path):
    assert read(write_ros2(tmp_path / "drive", storage, messages=sorted(MESSAGES))) == (MESSAGES, [])


def test_a_split_bag_with_and_without_its_metadata(tmp_path):
    folder = tmp_path / "drive #1?"
    folder.mkdir()
    names = [f"drive_{part}.db3" for part in range(12)]
    for part, name in enumerate(names):
        write_ros2(tmp_path / str(part), "SQLITE3", messages=MESSAGES[4 * part :][:4]).rename(folder / name)
    (folder / "._drive_0.db3").write_text("a Mac was here")
    assert read(folder) == (MESSAGES, [])
    (folder / "metadata.yaml").write_text(f"rosbag2_bagfile_information:\n  relative_file_paths: {names}")
    (folder / names[-1]).unlink()
    assert read(folder / "metadata.yaml") == (
        MESSAGES[:-4],
        ["drive_11.db3 is listed in metadata.yaml but missing"],
    )


def test_a_part_that_the_metadata_does_not_list_is_reported_and_not_read(tmp_path):
    file = write_ros2(tmp_path / "drive", "SQLITE3")
    shutil.copy(file, file.with_name("drive_1.db3"))
    file.with_name(f"{file.name}.zstd").write_text("the same part, half compressed")
    assert read(file.parent) == (MESSAGES, ["drive_1.db3 is not listed in metadata.yaml, and is not read"])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("storage_identifier: sqlite3", "storage_identifier: ''"),
        ("drive.db3", "renamed.db3"),
        ("offered_qos_profiles: ''", "offered_qos_profiles: '- depth: 7'"),
        ("rosbag2_bagfile_information:", "{"),
    ],
)
def test_wrong_metadata_costs_nothing(old, new, tmp_path):
    metadata = write_ros2(tmp_path / "drive", "SQLITE3").with_name("metadata.yaml")
    assert old in metadata.read_text()
    metadata.write_text(metadata.read_text().replace(old, new))
    assert read(metadata.parent) == (MESSAGES, [])


def test_a_database_without_message_definitions(tmp_path):
    file = write_ros2(tmp_path / "drive", "SQLITE3")
    humble = sqlite3.connect(file)
    humble.executescript("DROP TABLE message_definitions; DROP TABLE metadata; DROP TABLE schema")
    humble.close()
    with Bag(file) as bag:
        assert next(bag.messages()).message().header.frame_id == "a"


@pytest.mark.parametrize("storage", ["sqlite3", "mcap", "mcap-zstd"])
def test_what_is_written_is_read_by_rosbags_and_by_us_in_flat_memory(storage, tmp_path):
    with BagWriter(tmp_path / "drive", storage) as writer:
        writer.write("/tf_static", TF_MESSAGE, 0, {})
        for index in range(200):
            writer.write("/image", COMPRESSED_IMAGE, index, {"data": NOISE[0]})
    with rosbag2.Reader(tmp_path / "drive") as reader:
        assert len(list(reader.messages())) == 201
        assert reader.connections[0].ext.offered_qos_profiles[0].durability.name == "TRANSIENT_LOCAL"
    tracemalloc.start()
    with Bag(tmp_path / "drive") as bag:
        assert sum(len(record.message().data) for record in bag.messages(["/image"])) == 20_000_000
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 5_000_000


def test_what_is_no_bag(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        read(tmp_path / "missing")
    with pytest.raises(InputError, match=r"has no \.mcap"):
        read(tmp_path)
    for name in ("a.mcap", "b.mcap"):
        (tmp_path / name).write_text("text")
    with pytest.raises(InputError, match="not a bag"):
        read(tmp_path / "a.mcap")
    with pytest.raises(InputError, match=r"several bags; name one of: a\.mcap, b\.mcap"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("name", "count"),
    {
        "ros1_ouster_points.mcap": 273,
        "ros1_swri_pointcloud2": 1,
        "ros1_turtlesim_compressed/example-bz2.bag": 8647,
        "ros1_turtlesim_compressed/example-lz4.bag": 8647,
        "ros1_turtlesim_compressed/no-messages.bag": 0,
        "ros2_db3_empty": 0,
        "ros2_db3_talker": 20,
        "ros2_db3_velodyne_vlp32_packets": 5,
        "ros2_mcap_split": 6074,
        "ros2_mcap_talker": 20,
        "ros2_mcap_zstd_nav2": 693,
    }.items(),
)
def test_real_recorders(name, count, data):
    with Bag(data / "bags" / name) as bag:
        arrivals_ns = [record.arrival_ns for record in bag.messages()]
        assert len(arrivals_ns) == sum(topic.count for topic in bag.topics.values()) == count
        assert (arrivals_ns, bag.problems) == (sorted(arrivals_ns), [])
