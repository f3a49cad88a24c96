import struct
from fractions import Fraction

import av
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


def write_h264(path, times_ms=range(0, 1000, 50), size=(64, 48), title="drive"):
    """With B-frames, and white only in the top left corner."""
    pixels = np.zeros((*size[::-1], 3), np.uint8)
    pixels[:16, :16] = 255
    with av.open(str(path), "w") as container:
        container.metadata["title"] = title
        stream = container.add_stream("libx264", 20)
        encoder = stream.codec_context
        (encoder.width, encoder.height), encoder.pix_fmt = size, "yuv444p"
        encoder.time_base = Fraction(1, 20 if path.suffix == ".avi" else 1000)
        for time_ms in times_ms:
            frame = av.VideoFrame.from_ndarray(pixels, "bgr24")
            frame.pts, frame.time_base = time_ms, Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def read(path, fps=None):
    with open_footage(path, fps) as footage:
        return list(footage), footage.problems


@pytest.mark.parametrize("name", ["a.mp4", "Straße 12:30.AVI", "100%d.mkv", "a.webm"])
def test_a_video_comes_back_with_its_times(name, tmp_path):
    pictures, problems = read(write(tmp_path / name))
    assert [picture.pixels.mean() for picture in pictures] == pytest.approx(list(GREYS), abs=5)
    assert [picture.time_ns for picture in pictures] == pytest.approx(np.arange(len(GREYS)) * 5e7, abs=1e6)
    assert not problems


def test_a_given_rate_replaces_the_videos_own(tmp_path):
    assert read(write(tmp_path / "a.mp4"), fps=2)[0][3].time_ns == 1_500_000_000


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_frames_keep_their_own_times_and_an_odd_size(name, tmp_path):
    times_ms = [0, 30, 70, 200, 220, 500]
    pictures, _ = read(write_h264(tmp_path / name, times_ms, (63, 47)))
    assert [picture.time_ns / 1e6 for picture in pictures] == times_ms
    assert pictures[0].pixels.shape == (47, 63, 3)


@pytest.mark.parametrize("name", ["a.avi", "a.h264"])
def test_frames_without_times_are_evenly_spaced_on_every_pass(name, tmp_path):
    with open_footage(write_h264(tmp_path / name)) as video:
        for _ in range(2):
            steps_ns = np.diff([picture.time_ns for picture in video])
            assert steps_ns == pytest.approx([1e9 / video.fps] * 19, abs=1)


def test_a_stream_that_changes_its_size_keeps_the_first(tmp_path):
    parts = [write_h264(tmp_path / "part.ts", size=size).read_bytes() for size in ((64, 48), (32, 24))]
    (tmp_path / "a.ts").write_bytes(b"".join(parts))
    assert [picture.pixels.shape for picture in read(tmp_path / "a.ts")[0]] == [(48, 64, 3)] * 40


@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile '{}'\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{}\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_playlist_named_as_a_video_cannot_name_an_absolute_path(playlist, tmp_path):
    (tmp_path / "a.mp4").write_text(playlist.format(write_h264(tmp_path / "other.ts")))
    with pytest.raises(InputError, match="not a video"):
        read(tmp_path / "a.mp4")


def test_an_interrupted_writer_leaves_only_the_earlier_video(tmp_path):
    earlier = write(path := tmp_path / "a.mp4").read_bytes()
    with pytest.raises(KeyboardInterrupt), VideoWriter(path, 10) as writer:
        writer.write(np.zeros((48, 64), np.uint8))
        raise KeyboardInterrupt
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [earlier]


def test_one_pass_opens_the_file_once(tmp_path):
    with open_footage(path := write(tmp_path / "a.mp4")) as video:
        path.unlink()
        assert len(list(video)) == len(GREYS)


@pytest.mark.parametrize(
    ("cos", "sin", "shape", "corner"),
    [(0, 1, (64, 48), (0, -1)), (-1, 0, (48, 64), (-1, -1)), (0, -1, (64, 48), (-1, 0))],
)
def test_a_rotation_tag_turns_the_frames_upright(cos, sin, shape, corner, tmp_path):
    def matrix(cos, sin):
        return struct.pack(">9i", cos << 16, sin << 16, 0, -sin << 16, cos << 16, 0, 0, 0, 1 << 30)

    path = write_h264(tmp_path / "a.mp4")
    head, _, tail = path.read_bytes().rpartition(matrix(1, 0))
    path.write_bytes(head + matrix(cos, sin) + tail)
    pixels = read(path)[0][0].pixels
    assert pixels.shape[:2] == shape
    assert pixels[corner].min() > 200


def test_a_tag_that_is_not_utf8_is_ignored(tmp_path):
    path = write_h264(tmp_path / "a.avi", title="Strasse")
    path.write_bytes(path.read_bytes().replace(b"Strasse", b"Stra\xdfe "))
    assert len(read(path)[0]) == 20


def test_an_oversized_video_is_refused_when_it_is_opened(tmp_path, monkeypatch):
    monkeypatch.setattr("perception_io.limits.MAX_IMAGE_SIDE_PX", 60)
    with pytest.raises(InputError, match="64 x 48; the limit"), open_footage(write(tmp_path / "a.mp4")):
        pass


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
