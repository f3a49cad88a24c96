import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from perception_io.clouds import CODE_OF_TYPE, cloud_fields, cloud_records, decode_cloud, with_fields
from perception_io.errors import InputError
from perception_io.limits import MAX_POINTS
from perception_io.messages.conversion import build, deserialize, header, serialize
from perception_io.messages.topics import POINT_CLOUD

STAMP_NS = 1_700_000_000_250_000_000
COUNT = 12
XYZ = np.arange(3 * COUNT, dtype=np.float32).reshape(-1, 3) - 7
INTENSITY = np.arange(COUNT, dtype=np.float32) * 9
SWEEP_S = np.linspace(0, 0.1, COUNT)
COORDINATES = [("x", "f4", 0, XYZ[:, 0]), ("y", "f4", 4, XYZ[:, 1]), ("z", "f4", 8, XYZ[:, 2])]
PLAIN = [*COORDINATES, ("intensity", "f4", 12, INTENSITY)]
DRIVERS = {
    "velodyne": (22, [*PLAIN, ("ring", "u2", 16, 3), ("time", "f4", 18, SWEEP_S - 0.1)], SWEEP_S - 0.1),
    "ouster": (
        48,
        [
            *COORDINATES,
            ("intensity", "f4", 16, INTENSITY),
            ("t", "u4", 20, SWEEP_S * 1e9),
            ("reflectivity", "u2", 24, 5),
            ("range", "u4", 32, 9),
        ],
        SWEEP_S,
    ),
    "ouster signal": (32, [*COORDINATES, ("signal", "u2", 16, INTENSITY)], None),
    "ouster reflectivity": (32, [*COORDINATES, ("reflectivity", "u1", 16, INTENSITY)], None),
    "unfilled intensity": (
        20,
        [*COORDINATES, ("intensity", "f4", 12, 0), ("reflectivity", "u2", 16, INTENSITY)],
        None,
    ),
    "hesai": (
        26,
        [*PLAIN, ("ring", "u2", 16, 3), ("timestamp", "f8", 18, STAMP_NS / 1e9 + SWEEP_S)],
        SWEEP_S,
    ),
    "hesai on its own clock": (26, [*PLAIN, ("timestamp", "f8", 18, 4321 + SWEEP_S)], None),
    "livox": (26, [*PLAIN, ("tag", "u1", 16, 0), ("timestamp", "f8", 18, STAMP_NS + SWEEP_S * 1e9)], SWEEP_S),
    "robosense": (16, PLAIN, None),
    "autoware": (
        32,
        [*COORDINATES, ("intensity", "u1", 12, INTENSITY), ("time_stamp", "u4", 28, SWEEP_S * 1e9)],
        SWEEP_S,
    ),
    "capitals": (16, [(name.upper(), *rest) for name, *rest in PLAIN], None),
}


def cloud(columns=PLAIN, step=16, rows=1, padding=0, order="<", **changes):
    """Laid out byte by byte, and passed through CDR as a bag's message is."""
    points = np.full((COUNT, step), 0xAB, np.uint8)
    for _, code, offset, values in columns:
        column = np.broadcast_to(values, COUNT).astype(order + code)
        points[:, offset : offset + column.itemsize] = column.view(np.uint8).reshape(COUNT, -1)
    data = np.pad(points.reshape(rows, -1), ((0, 0), (0, padding)))
    fields = {
        "header": header(STAMP_NS, "/lidar"),
        "height": rows,
        "width": COUNT // rows,
        "fields": [(name, offset, CODE_OF_TYPE[code], 1) for name, code, offset, _ in columns],
        "is_bigendian": order == ">",
        "point_step": step,
        "row_step": data.shape[1],
        "data": data,
    }
    return deserialize(POINT_CLOUD, serialize(POINT_CLOUD, fields | changes))


def assert_same(message):
    scan = decode_cloud(message)
    assert (scan.stamp_ns, scan.frame_id) == (STAMP_NS, "lidar")
    assert scan.xyz.dtype == scan.intensity.dtype == np.float32
    np.testing.assert_array_equal(scan.points(), np.column_stack([XYZ, INTENSITY]))
    return scan


@pytest.mark.parametrize("driver", DRIVERS)
def test_every_driver_gives_the_same_scan(driver):
    step, columns, time_s = DRIVERS[driver]
    scan = assert_same(cloud(columns, step))
    if time_s is None:
        assert scan.time_s is None
    else:
        np.testing.assert_allclose(scan.time_s, time_s, atol=1e-6)


@given(
    columns=st.permutations(PLAIN),
    codes=st.lists(st.sampled_from(["i1", "i2", "i4", "i8", "f4", "f8"]), min_size=4, max_size=4),
    gap=st.integers(0, 5),
    rows=st.sampled_from([1, 3, 12]),
    padding=st.integers(0, 7),
    order=st.sampled_from("<>"),
)
def test_any_types_order_padding_and_byte_order(columns, codes, gap, rows, padding, order):
    offsets = np.cumsum([gap] + [int(code[1]) + gap for code in codes]).tolist()
    layout = [
        (name, code, at, values)
        for (name, _, _, values), code, at in zip(columns, codes, offsets, strict=False)
    ]
    message = cloud(layout, offsets[-1], rows, padding, order)
    assert_same(message)
    labelled = with_fields(message, label=np.arange(COUNT, dtype=np.uint32))
    again = build(POINT_CLOUD, {"header": message.header, **cloud_fields(labelled)})
    assert_same(again)
    assert (again.height, again.width, again.is_bigendian) == (rows, COUNT // rows, False)
    assert cloud_records(again)["label"].ravel().tolist() == list(range(COUNT))


@pytest.mark.parametrize("row_step", [0, 16 * COUNT, 4])
def test_a_meaningless_row_step_is_ignored(row_step):
    assert_same(cloud(rows=3, row_step=row_step))


def test_padding_fields_and_a_count_of_zero():
    fields = [
        ("x", 0, 7, 0),
        ("y", 4, 7, 0),
        ("z", 8, 7, 0),
        ("_", 16, 2, 2),
        ("_", 18, 2, 2),
        ("intensity", 12, 7, 0),
    ]
    assert_same(cloud(step=20, fields=fields))


def test_the_usual_layout_is_not_copied():
    message = cloud(*DRIVERS["velodyne"][1::-1])
    scan = decode_cloud(message)
    assert np.shares_memory(scan.xyz, message.data)
    assert np.shares_memory(scan.intensity, message.data)


def test_misses_keep_their_place_whatever_is_dense_says():
    x = np.array([np.nan, np.inf, 0, 5000, *XYZ[4:, 0]], np.float32)
    message = cloud([("x", "f4", 0, x), *PLAIN[1:]], is_dense=True)
    np.testing.assert_array_equal(decode_cloud(message).xyz[:, 0], x)
    assert not cloud_fields(cloud_records(message))["is_dense"]


@pytest.mark.parametrize(
    "changes",
    [
        {"width": 0, "data": b""},
        {"height": 0},
        {"fields": []},
        {"fields": [("_", 0, 2, 16)]},
        {"width": 0, "point_step": 0},
    ],
)
def test_no_points_or_no_fields_is_an_empty_scan(changes):
    message = cloud(**changes)
    assert decode_cloud(message).xyz.shape == (0, 3)
    answer = cloud_fields(with_fields(message, label=np.empty(0, np.uint32)))
    assert answer["height"] * answer["width"] == len(answer["data"]) == 0


def test_no_intensity():
    assert decode_cloud(cloud(COORDINATES)).points().shape == (COUNT, 3)


def test_a_new_column_replaces_one_of_its_name():
    labelled = with_fields(cloud([*PLAIN, ("label", "u1", 16, 7)], 17), label=np.full(COUNT, 40, np.uint32))
    assert labelled.dtype.names == ("x", "y", "z", "intensity", "label")
    assert (labelled["label"] == 40).all()


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"data": bytes(100)}, "has 100 bytes, but 1 x 12 points need 192"),
        ({"rows": 3, "row_step": 80}, "need 224"),
        ({"point_step": 14}, "'intensity' ends past"),
        ({"point_step": 0}, "point_step is 0"),
        ({"fields": [("x", 0, 99, 1)]}, "unknown datatype 99"),
        ({"columns": PLAIN[1:]}, "needs fields x, y and z, but has: y, z, intensity"),
        ({"width": MAX_POINTS + 1}, "the limit is 8,000,000"),
    ],
)
def test_a_bad_cloud_is_refused_with_the_reason(changes, reason):
    with pytest.raises(InputError, match=reason):
        decode_cloud(cloud(**changes))


def test_a_real_drivers_message(data):
    message = deserialize(POINT_CLOUD, (data / "bags/pointcloud2_step26.cdr").read_bytes())
    scan = decode_cloud(message)
    assert (message.point_step, len(scan.xyz)) == (26, message.width * message.height)
    assert 1 < np.nanmax(np.linalg.norm(scan.xyz, axis=1)) < 300
    assert 1 < scan.intensity.max() <= 255
