import cv2
import numpy as np
import pytest

from perception_io.errors import InputError
from perception_io.recordings.video import VideoWriter, open_footage

GREYS = range(20, 220, 5)


def write(path, fps=20.0):
    noise = np.random.default_rng(0).integers(0, 9, (len(GREYS), 48, 64), np.uint8)
    with VideoWriter(path, fps) as writer:
        for grey, grain in zip(GREYS, noise, strict=True):
            writer.write(grain + (grey - 4))
    return path


def read(path, fps=None):
    with open_footage(path, fps) as footage:
        return list(footage), footage.problems


@pytest.mark.parametrize("name", ["a.mp4", "Straße 12:30.AVI", "100%d.mkv"])
def test_a_video_comes_back_with_its_times(name, tmp_path):
    pictures, problems = read(write(tmp_path / name))
    assert [picture.pixels.mean() for picture in pictures] == pytest.approx(list(GREYS), abs=5)
    assert [picture.time_ns for picture in pictures] == pytest.approx(np.arange(len(GREYS)) * 5e7, abs=1e6)
    assert not problems


def test_a_given_rate_replaces_the_videos_own(tmp_path):
    assert read(write(tmp_path / "a.mp4"), fps=2)[0][3].time_ns == 1_500_000_000


def test_a_video_that_is_cut_off(tmp_path):
    path = write(tmp_path / "a.avi")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    pictures, problems = read(path)
    assert 5 < len(pictures) < 25
    assert "cut off" in problems[0]


def test_frames_of_odd_and_changing_size_are_all_written(tmp_path):
    with VideoWriter(tmp_path / "a.mp4", 29.97003) as writer:
        writer.write(np.zeros((47, 63, 3), np.uint8))
        writer.write(np.zeros((100, 20), np.uint8))
    assert [picture.pixels.shape for picture in read(tmp_path / "a.mp4")[0]] == [(48, 64, 3)] * 2


def test_a_folder_is_read_in_natural_order_past_a_bad_picture(tmp_path):
    for number in (10, 9, 100):
        cv2.imwrite(str(tmp_path / f"frame{number}.PNG"), np.full((4, 4), number, np.uint8))
    for name in ("frame11.jpg", "._frame9.png", "notes.txt"):
        (tmp_path / name).write_text("no picture")
    pictures, problems = read(tmp_path, fps=1)
    assert [(picture.time_ns / 1e9, picture.pixels[0, 0]) for picture in pictures] == [
        (0, 9),
        (1, 10),
        (3, 100),
    ]
    assert "1 of 4 pictures are skipped" in problems[0]


def test_what_is_no_footage(tmp_path):
    (tmp_path / "a.mp4").write_text("text")
    for path, reason in (
        (tmp_path, "no pictures"),
        (tmp_path / "a.mp4", "not a video"),
        (tmp_path / "b.mp4", "no such file"),
    ):
        with pytest.raises(InputError, match=reason):
            read(path)
