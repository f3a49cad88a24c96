import laspy
import numpy as np
import pytest
from pypcd4 import Encoding, PointCloud

from perception_io.errors import InputError
from perception_io.scans.files import open_scan, read_scan

COUNT = 2000  # So that the size of a .bin file divides into rows of four and of five.
POINTS = (
    np.random.default_rng(0).uniform((-40, -40, -2, 0), (40, 40, 1, 255), (COUNT, 4)).round().astype("f4")
)
RING = np.arange(COUNT) % 32
TABLE = np.column_stack([POINTS, RING])
NAMES = ("x", "y", "z", "intensity", "ring")
LABELS = {
    "label": np.arange(COUNT, dtype=np.uint32),
    "confidence": np.linspace(0, 1, COUNT, dtype=np.float32),
}


def write_pcd(path, encoding=Encoding.BINARY):
    PointCloud.from_points(TABLE, NAMES, [np.float32] * 4 + [np.uint16]).save(path, encoding)


def write_typed_pcd(path):
    write_pcd(path, Encoding.ASCII)
    head, line, body = path.read_text().partition("DATA ascii\n")
    path.write_bytes(
        (head + line + body.replace(" ", " \t") + "\n").replace("\n", "\r\n").encode("utf-8-sig")
    )


def write_ply(path, form, newline="\n"):
    types = ("double", "double", "double", "uchar", "ushort")
    properties = [f"property {kind} {name}" for kind, name in zip(types, NAMES, strict=True)]
    camera = ["element face 0", "element camera 1", "property uchar viewportx"]  # PCL adds these.
    head = ["ply", f"format {form} 1.0", f"element vertex {COUNT}", *properties, *camera, "end_header", ""]
    if form == "ascii":
        body = newline.join([*(" ".join(f"{value:g}" for value in row) for row in TABLE), "1", ""]).encode()
    else:
        order = ">" if "big" in form else "<"
        body = (
            np.rec.fromarrays(
                TABLE.T, formats=[order + code for code in ("f8", "f8", "f8", "u1", "u2")]
            ).tobytes()
            + b"\1"
        )
    path.write_bytes(newline.join(head).encode() + body)


def write_las(path, origin=(0, 0, 0)):
    las = laspy.create(point_format=6)
    las.header.offsets = origin
    las.x, las.y, las.z = (POINTS[:, :3] + np.array(origin, float)).T
    las.intensity, las.user_data = POINTS[:, 3].astype("u2"), RING
    las.write(path)


WRITERS = {
    "binary.pcd": write_pcd,
    "compressed.PCD": lambda path: write_pcd(path, Encoding.BINARY_COMPRESSED),
    "ascii.pcd": lambda path: write_pcd(path, Encoding.ASCII),
    "typed.pcd": write_typed_pcd,
    "little.ply": lambda path: write_ply(path, "binary_little_endian"),
    "big.ply": lambda path: write_ply(path, "binary_big_endian"),
    "ascii.ply": lambda path: write_ply(path, "ascii", "\r\n"),
    "plain.las": write_las,
    "packed.laz": write_las,
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_kind_is_read_and_written_again_with_its_other_fields(name, tmp_path):
    WRITERS[name](path := tmp_path / name)
    for copy in (tmp_path / f"once-{name}", tmp_path / f"twice-{name}"):
        scan, file = open_scan(path)
        np.testing.assert_array_equal(scan.points(), POINTS)
        file.save_with(path := copy, LABELS)
    is_las = path.suffix in (".las", ".laz")
    saved = laspy.read(path) if is_las else open_scan(path)[1].records
    for field, expected in {"user_data" if is_las else "ring": RING, **LABELS}.items():
        np.testing.assert_array_equal(saved[field], expected)


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("share", [0, 0.002, 0.5])
def test_a_cut_file_is_refused_by_name(name, share, tmp_path):
    WRITERS[name](path := tmp_path / name)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=name):
        read_scan(path)


def test_a_georeferenced_cloud_keeps_its_shape_and_comes_under_the_sensor(tmp_path):
    write_las(tmp_path / "utm.las", origin=(456_789.25, 5_432_109.25, 120))
    shift = read_scan(tmp_path / "utm.las").xyz - POINTS[:, :3]
    assert np.ptp(shift, axis=0).max() < 1e-3
    assert np.abs(shift).max() < 3


@pytest.mark.parametrize("misses", [1, COUNT * 3 // 4])
def test_the_misses_of_a_georeferenced_cloud_stay_at_the_origin(misses, tmp_path):
    xyz = POINTS[:, :3] + np.array([456_789.25, 5_432_109.25, 120])
    xyz[:misses] = 0
    PointCloud.from_points(xyz, NAMES[:3], [np.float64] * 3).save(tmp_path / "utm.pcd")
    found = read_scan(tmp_path / "utm.pcd").xyz
    assert not found[:misses].any()
    assert np.abs(found - POINTS[:, :3])[misses:].max() < 5


@pytest.mark.parametrize("name", ["scan.bin", "scan.pcd.bin"])
@pytest.mark.parametrize("columns", [4, 5])
@pytest.mark.parametrize("count", [COUNT, COUNT - 1, 200])
def test_four_or_five_floats_a_point_whatever_the_name(name, columns, count, tmp_path):
    TABLE[:count, :columns].astype("f4").tofile(tmp_path / name)
    np.testing.assert_array_equal(read_scan(tmp_path / name).points(), POINTS[:count])


@pytest.mark.parametrize("count", [0, 1, 5, 10])
def test_a_handful_of_kitti_points(count, tmp_path):
    POINTS[:count].tofile(tmp_path / "scan.bin")
    np.testing.assert_array_equal(read_scan(tmp_path / "scan.bin").xyz, POINTS[:count, :3])


def test_misses_do_not_hide_the_row_length(tmp_path):
    table = TABLE.astype("f4")
    table[:700], table[::3, :3], table[5, 0] = 0, np.nan, np.inf
    table.tofile(tmp_path / "scan.bin")
    np.testing.assert_array_equal(read_scan(tmp_path / "scan.bin").points(), table[:, :4])


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        (POINTS[:, :3], "3 floats a point"),
        (np.column_stack([TABLE, RING]).astype("f4"), "6 floats a point"),
        (TABLE.astype("f4").ravel()[:-4], "5 floats a point, but the last point is cut off"),
        (POINTS.ravel()[:-1], "not whole points"),
        (POINTS.astype("f8") * 1.001, "not float32"),
        (np.ones(20, "f4"), "cannot tell"),
    ],
)
def test_a_bin_file_is_never_scrambled(values, reason, tmp_path):
    values.tofile(tmp_path / "scan.bin")
    with pytest.raises(InputError, match=reason):
        read_scan(tmp_path / "scan.bin")


@pytest.mark.parametrize(("name", "old"), [("binary.pcd", b"POINTS 2000"), ("little.ply", b"vertex 2000")])
def test_a_header_past_the_limit_is_refused_at_once(name, old, tmp_path):
    WRITERS[name](path := tmp_path / name)
    path.write_bytes(path.read_bytes().replace(old, old + b"000000"))
    with pytest.raises(InputError, match="the limit is"):
        read_scan(path)


@pytest.mark.parametrize(
    ("name", "count"), [("nuscenes32.pcd.bin", 34720), ("pandar64.bin", 106886), ("livox.pcd", 41657)]
)
def test_real_files_under_any_name(name, count, data, tmp_path):
    (path := tmp_path / f"scan{name[-4:]}").symlink_to(data / "other_sensors" / name)
    assert read_scan(path).points().shape == (count, 4)
