from pathlib import Path

import pytest

from perception_io.errors import InputError
from perception_io.inputs import find_recordings, find_scans, output_names


def make(root, names):
    for name in names.split():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def test_a_folder_stands_for_the_recordings_below_it(tmp_path):
    make(tmp_path, "day2/a/metadata.yaml day2/a/a_0.db3 day2/a/preview.mp4 day10/b/b_0.mcap day10/b/b_1.mcap")
    make(
        tmp_path, "day10/c_1.bag day10/c_2.bag dash.MP4 map.png out/outputs/outputs.db3 .unfinished-1/x.mcap"
    )
    (tmp_path / "day2/loop").symlink_to(tmp_path)
    found = find_recordings([tmp_path, tmp_path / "day2/a/metadata.yaml"], out=tmp_path / "out")
    assert found == [
        tmp_path / name for name in ("dash.MP4", "day2/a", "day10/b", "day10/c_1.bag", "day10/c_2.bag")
    ]


def test_a_folder_of_pictures_is_one_recording(tmp_path):
    make(tmp_path, "1.jpg 2.jpg preview.mp4")
    assert find_recordings([tmp_path]) == [tmp_path]
    with pytest.raises(InputError, match="holds no bag or scan file"):
        find_scans([tmp_path])


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        ("a/1.bin b/2.pcd.bin c.mcap.zstd", "1 2.pcd c"),
        (
            "kitti/00/velodyne/1.bin kitti/00/velodyne/2.bin kitti/01/velodyne/1.bin",
            "00/velodyne/1 00/velodyne/2 01/velodyne/1",
        ),
        ("a/scan.bin a/scan.pcd a/other.bin", "scan.bin scan.pcd other"),
        ("a/drive.mcap b/DRIVE.bag", "a/drive b/DRIVE"),
    ],
)
def test_inputs_never_share_a_result(paths, names):
    assert output_names([*map(Path, paths.split())]) == [*map(Path, names.split())]
