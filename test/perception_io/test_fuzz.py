"""Whatever the bytes, a decoder gives a result or an `InputError`: no other exception, and no hang."""

import random
from contextlib import suppress

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rosbags import rosbag1
from rosbags.typesys import Stores, get_typestore

from perception_io.clouds import cloud_fields, decode_cloud, with_fields
from perception_io.errors import InputError
from perception_io.messages import topics
from perception_io.messages.calibration import decode_camera_info
from perception_io.messages.conversion import build, deserialize, image, serialize, typestore
from perception_io.messages.images import ENCODINGS, decode_image
from perception_io.messages.motion import decode_motion
from perception_io.messages.transforms import StaticTransforms
from perception_io.recordings.bag_writer import BagWriter
from perception_io.recordings.bags import Bag
from perception_io.recordings.calibration_files import read_calibration
from perception_io.scans.files import read_scan

pytestmark = pytest.mark.filterwarnings("ignore")

ROUNDS = 150
PIXELS = np.arange(8 * 8 * 3, dtype=np.uint8).reshape(8, 8, 3)
RECORDS = np.ones(6, [(name, "f4") for name in ("x", "y", "z", "intensity", "time")])
LENS = {
    "width": 8,
    "height": 8,
    "k": [9, 0, 4, 0, 9, 4, 0, 0, 1],
    "d": [0.1] * 5,
    "distortion_model": "plumb_bob",
}
MESSAGES = {
    topics.POINT_CLOUD: (cloud_fields(RECORDS), decode_cloud),
    topics.IMAGE: (image(PIXELS), decode_image),
    topics.COMPRESSED_IMAGE: ({"data": cv2.imencode(".png", PIXELS)[1]}, decode_image),
    topics.CAMERA_INFO: (LENS, lambda message: decode_camera_info(message).rays([[0, 0]])),
    topics.ODOMETRY: ({}, decode_motion),
    topics.TF_MESSAGE: ({"transforms": [{"child_frame_id": "a"}] * 2}, StaticTransforms().add),
}
TEXT_FILES = {
    "a.pcd": (
        b"FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nCOUNT 1 1 1\nWIDTH 2\nPOINTS 2\nDATA ascii\n1 2 3\n4 5 6\n",
        read_scan,
    ),
    "a.ply": (
        b"ply\nformat ascii 1.0\nelement vertex 1\n"
        b"property float x\nproperty float y\nproperty float z\nend_header\n1 2 3\n",
        read_scan,
    ),
    "a.bin": (np.tile(np.float32([9, -9, -2, 0.5]), 50).tobytes(), read_scan),
    "a.yaml": (
        b"width: 8\nheight: 8\nK: {data: [9, 0, 4, 0, 9, 4, 0, 0, 1]}\nD: [[0.1, 0, 0, 0]]\n",
        read_calibration,
    ),
    "a.xml": (
        b"<s><width>8</width><height>8</height><K><data>9 0 4 0 9 4 0 0 1</data></K></s>",
        read_calibration,
    ),
}
sizes = st.one_of(st.integers(0, 6), st.integers(0, 40), st.sampled_from([2**16, 2**31, 2**32 - 1]))


def mutants(data):
    """Bytes overwritten, mostly where the file is not blank, and sometimes its end cut off."""
    draw = random.Random(0)
    places = np.flatnonzero(np.frombuffer(data, np.uint8)).tolist()
    for _ in range(ROUNDS):
        mutant = bytearray(data)
        for _ in range(draw.randint(1, 4)):
            at = min(draw.choice(places) + draw.randint(0, 7), len(data) - 1)
            mutant[at] = draw.choice([0, 1, 0x7F, 0xFF, draw.randrange(256), draw.choice(data)])
        yield bytes(mutant[: draw.randrange(len(data))] if draw.random() < 0.2 else mutant)


@pytest.mark.parametrize("type_name", MESSAGES)
def test_damaged_messages(type_name):
    fields, decode = MESSAGES[type_name]
    cdr = bytes(serialize(type_name, fields))
    decode(deserialize(type_name, cdr))
    for mutant in mutants(cdr):
        with suppress(InputError):
            decode(deserialize(type_name, mutant))


@settings(max_examples=300)
@given(
    numbers=st.fixed_dictionaries(dict.fromkeys(("height", "width", "point_step", "row_step"), sizes)),
    layout=st.lists(
        st.tuples(st.integers(0, 8), st.integers(0, 12), st.sampled_from([0, 1, 1, 1, 2, 2**31])),
        min_size=6,
        max_size=6,
    ),
    names=st.sampled_from(["x y z", "z x y intensity t", "x X y z label", "x y z x timestamp _", "_", "rgb"]),
    is_bigendian=st.booleans(),
    size=st.sampled_from([0, 7, 2000]),
)
def test_any_cloud_header(numbers, layout, names, is_bigendian, size):
    fields = [(name, *rest) for name, rest in zip(names.split(), layout, strict=False)]
    data = random.Random(0).randbytes(size)
    message = build(
        topics.POINT_CLOUD, numbers | {"fields": fields, "is_bigendian": is_bigendian, "data": data}
    )
    try:
        scan = decode_cloud(message)
    except InputError:
        return
    assert scan.xyz.dtype == np.float32
    answer = cloud_fields(with_fields(message, label=np.zeros(len(scan.xyz), np.uint32)))
    np.testing.assert_array_equal(decode_cloud(build(topics.POINT_CLOUD, answer)).xyz, scan.xyz)


@settings(max_examples=300)
@given(
    numbers=st.fixed_dictionaries(dict.fromkeys(("height", "width", "step"), sizes)),
    encoding=st.sampled_from(list(ENCODINGS)),
    size=st.sampled_from([0, 6, 36, 20_000]),
)
def test_any_image_header(numbers, encoding, size):
    with suppress(InputError):
        pixels = decode_image(
            build(topics.IMAGE, numbers | {"encoding": encoding, "data": b"\1" * size})
        ).pixels
        assert (pixels.dtype, pixels.shape[1]) == (np.uint8, numbers["width"])
        assert pixels.shape[2:] in ((), (3,))


@pytest.mark.parametrize("name", TEXT_FILES)
def test_damaged_files(name, tmp_path):
    data, read = TEXT_FILES[name]
    (path := tmp_path / name).write_bytes(data)
    read(path)
    for mutant in mutants(data):
        path.write_bytes(mutant)
        with suppress(InputError):
            read(path)


@pytest.mark.parametrize("storage", ["sqlite3", "mcap", "mcap-zstd", "ros1", "ros1-lz4"])
def test_damaged_bags(storage, tmp_path):
    cdr = serialize(topics.TWIST, {})
    if storage.startswith("ros1"):
        writer = rosbag1.Writer(path := tmp_path / "a.bag")
        if storage.endswith("lz4"):
            writer.set_compression(writer.CompressionFormat.LZ4)
        with writer:
            connection = writer.add_connection(
                "/a", topics.TWIST, typestore=get_typestore(Stores.ROS1_NOETIC)
            )
            for arrival_ns in range(20):
                writer.write(connection, arrival_ns, typestore().cdr_to_ros1(cdr, topics.TWIST))
    else:
        with BagWriter(tmp_path / "a", storage) as writer:
            for arrival_ns in range(20):
                writer.write_cdr("/a", topics.TWIST, arrival_ns, cdr)
        path = next((tmp_path / "a").glob("a.*"))
    for mutant in mutants(path.read_bytes()):
        path.write_bytes(mutant)
        with suppress(InputError), Bag(path) as bag:
            assert len([record.message() for record in bag.messages()]) <= 25
