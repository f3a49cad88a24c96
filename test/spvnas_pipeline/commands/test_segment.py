import numpy as np
import pytest
from pypcd4 import PointCloud
from typer.testing import CliRunner

from perception_io.clouds import cloud_fields, cloud_records
from perception_io.messages.conversion import header
from perception_io.messages.topics import POINT_CLOUD, TF_MESSAGE
from perception_io.recordings.bag_writer import BagWriter
from perception_io.recordings.bags import Bag
from spvnas_pipeline import Segmenter
from spvnas_pipeline.cli import app

POINTS = (
    np.random.default_rng(0).uniform((-12, -12, -1.75, 0), (12, 12, -1.7, 1), (3000, 4)).astype(np.float32)
)
POINTS[::3, 2] += np.linspace(0, 4, 1000)
POINTS[7] = np.nan
RECORDS = np.rec.fromarrays([*POINTS.T, np.arange(3000, dtype=np.uint16)], names="x,y,z,intensity,ring")


@pytest.fixture(scope="module")
def expected():
    return Segmenter().predict(POINTS)


@pytest.fixture
def segment(tmp_path, monkeypatch):
    """Runs the command in an empty folder, and returns its error."""
    monkeypatch.chdir(tmp_path)
    return lambda line: str(CliRunner().invoke(app, ["segment", *line.split()]).exception or "")


def write_bag(path, topics=("/points",)):
    cloud = {"header": header(5, "lidar"), **cloud_fields(RECORDS.reshape(30, 100))}
    with BagWriter(path) as writer:
        writer.write("/tf_static", TF_MESSAGE, 1, {})
        for topic in topics:
            writer.write(topic, POINT_CLOUD, 10, cloud)
            writer.write(topic, POINT_CLOUD, 20, cloud | {"data": b"short"})


def test_scan_files_give_labels_logits_and_a_labelled_copy(segment, expected, tmp_path):
    POINTS.tofile("kitti.bin")
    np.column_stack([POINTS, RECORDS["ring"] % 32]).tofile("nuscenes.pcd.bin")
    PointCloud.from_xyzir_points(np.column_stack([POINTS, RECORDS["ring"]])).save("pcl.pcd")
    assert segment("kitti.bin nuscenes.pcd.bin pcl.pcd --out out --logits") == ""
    for stem in ("kitti", "nuscenes.pcd", "pcl"):
        np.testing.assert_array_equal(np.fromfile(f"out/{stem}.label", np.uint32), expected)
    logits = np.load("out/kitti.npy")
    assert (logits.dtype, logits.shape, expected[7]) == (np.float32, (3000, 19), 0)
    copy = PointCloud.from_path("out/pcl.pcd").pc_data
    np.testing.assert_array_equal([copy["label"], copy["ring"]], [expected, RECORDS["ring"]])


def test_a_pcd_with_pcls_padding_and_no_count_line(segment, expected, tmp_path):
    head = f"FIELDS x y z _ intensity _\nSIZE{' 4' * 6}\nTYPE{' F' * 6}\nWIDTH 3000\nHEIGHT 1\nPOINTS 3000\n"
    (tmp_path / "a.pcd").write_bytes(
        f"{head}DATA binary\n".encode() + POINTS[:, [0, 1, 2, 0, 3, 0]].tobytes()
    )
    assert segment("a.pcd --out out") == ""
    np.testing.assert_array_equal(PointCloud.from_path("out/a.pcd").pc_data["label"], expected)


def test_one_stem_twice_and_a_bad_file(segment, tmp_path):
    for name, count in (("00/1.bin", 3000), ("01/1.bin", 2000)):
        (tmp_path / name).parent.mkdir()
        POINTS[:count].tofile(name)
    (tmp_path / "00/0.bin").write_bytes(b"odd")
    assert "1 of 3 inputs failed; the first: 00/0.bin" in segment("00 01 --out out")
    assert [(tmp_path / "out" / name).stat().st_size for name in ("00/1.label", "01/1.label")] == [
        12000,
        8000,
    ]


def test_an_input_is_never_replaced(segment, tmp_path):
    PointCloud.from_xyzi_points(POINTS).save("a.pcd")
    write_bag("drive")
    write_bag("raw/drive")
    for name in ("velodyne/0.bin", "labels/0.label", "b.bin", "b.label"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        POINTS.tofile(name)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    for line in (
        "a.pcd --out .",
        "drive --out .",
        "drive --out raw",
        "velodyne --out labels",
        "b.bin --out .",
    ):
        assert "choose another --out" in segment(line)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


def test_a_bag_keeps_its_header_shape_fields_and_transforms(segment, expected, caplog):
    write_bag("drive", ["/front", "/rear"])
    assert "set --topic to one of: /front, /rear" in segment("drive --out out")
    assert segment("drive --out out --topic /rear --logits") == ""
    assert "1 messages are refused" in caplog.text
    with Bag("out/drive") as bag:
        assert [(record.topic, record.arrival_ns) for record in bag.messages()] == [
            ("/tf_static", 1),
            ("/spvnas/points", 10),
        ]
        message = next(bag.messages(["/spvnas/points"])).message()
    records = cloud_records(message)
    assert (message.header.frame_id, records.shape) == ("lidar", (30, 100))
    np.testing.assert_array_equal(
        [records["label"].ravel(), records["ring"].ravel()], [expected, RECORDS["ring"]]
    )
    assert np.load("out/drive/000000.npy").shape == (3000, 19)


def test_a_fleet_of_bags(segment, tmp_path):
    write_bag("bags/a")
    write_bag("bags/b")
    write_bag("bags/c", topics=())
    assert "no PointCloud2 topic to work on; found /tf_static" in segment("bags --out out --workers 2")
    assert 'href="b"' in (tmp_path / "out/index.html").read_text()
    written_ns = (tmp_path / "out/a/a.db3").stat().st_mtime_ns
    assert segment("bags/a --out out") == ""
    assert (tmp_path / "out/a/a.db3").stat().st_mtime_ns == written_ns
    assert segment("bags/a --out out --precision fp32") == ""
    assert (tmp_path / "out/a/a.db3").stat().st_mtime_ns != written_ns


def test_settings_come_from_the_file_then_set_then_options(segment, tmp_path):
    POINTS.tofile("a.bin")
    (tmp_path / "car.yaml").write_text("front_offset_m: 2\nsegmentation: {precision: half}")
    assert "'half'" in segment("a.bin --out out --params car.yaml")
    assert "'double'" in segment("a.bin --out out --params car.yaml --set segmentation.precision=double")
    assert segment("a.bin --out out --params car.yaml --precision auto") == ""
