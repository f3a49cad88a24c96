"""Videos and folders of pictures: reading them as timed frames, and writing a video."""

import logging
import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from perception_io.errors import InputError
from perception_io.inputs import PICTURE_SUFFIXES, files_in, is_video
from perception_io.limits import check_image_size
from perception_io.messages.headers import NS_PER_S
from perception_io.messages.images import read_image
from perception_io.outputs import replacing

FOLDER_FPS = 10.0  # The rate of KITTI and most other sets of driving pictures.
CODECS = {".mp4": "mp4v", ".mov": "mp4v", ".mkv": "mp4v", ".avi": "MJPG", ".webm": "VP80"}

log = logging.getLogger(__name__)


class Picture(NamedTuple):
    name: str
    time_ns: int
    """From the first picture."""
    pixels: np.ndarray


def picture_files(folder: Path) -> list[Path]:
    return files_in(folder, PICTURE_SUFFIXES)


class PictureFiles:
    """A folder of pictures, or one picture, at a steady rate."""

    def __init__(self, path: Path, fps: float | None) -> None:
        self._files = picture_files(path) if path.is_dir() else [path]
        if not self._files:
            raise InputError(f"{path}: the folder has no pictures ({', '.join(PICTURE_SUFFIXES)})")
        self.fps = fps or FOLDER_FPS
        self.count = len(self._files)
        self.problems: list[str] = []
        if not fps and self.count > 1:
            log.info("%s: pictures have no rate of their own; taking %g a second", path, self.fps)

    def __iter__(self) -> Iterator[Picture]:
        refused = []
        for index, file in enumerate(self._files):
            try:
                yield Picture(str(file), round(index * NS_PER_S / self.fps), read_image(file))
            except InputError as error:
                refused.append(str(error))
                self.problems[:] = [f"{len(refused)} of {self.count} pictures are skipped; {refused[0]}"]
        if len(refused) == self.count:
            raise InputError(refused[0])


class Video:
    """A video file, turned upright, with each frame at its own time: phones vary their rate."""

    def __init__(self, path: Path, capture: cv2.VideoCapture, fps: float | None) -> None:
        self._path, self._capture, self._is_steady = path, capture, bool(fps)
        self._rewind()
        check_image_size(
            int(capture.get(cv2.CAP_PROP_FRAME_WIDTH)), int(capture.get(cv2.CAP_PROP_FRAME_HEIGHT))
        )
        self._own_fps = capture.get(cv2.CAP_PROP_FPS)
        self.fps = fps or self._own_fps
        if not 0 < self.fps < math.inf:
            raise InputError(f"{path}: the video does not state its frame rate; give one")
        self.count = max(int(capture.get(cv2.CAP_PROP_FRAME_COUNT)), 0)
        """As the file states it, which may be an estimate."""
        self.problems: list[str] = []

    def _rewind(self) -> None:
        # An absolute name, since FFmpeg reads what stands before a colon as a protocol.
        if not self._capture.open(str(self._path.resolve()), cv2.CAP_FFMPEG):
            raise InputError(f"{self._path}: not a video that can be decoded")
        self._capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)

    def __iter__(self) -> Iterator[Picture]:
        self._rewind()
        index, time_ns, own_s = 0, 0, 0.0
        while (pixels := self._capture.read()[1]) is not None:
            own_s = self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            stated_ns = round(NS_PER_S * (index / self.fps if self._is_steady else own_s))
            time_ns = stated_ns if stated_ns > time_ns or index == 0 else time_ns + round(NS_PER_S / self.fps)
            yield Picture(f"{self._path}#{index}", time_ns, pixels)
            index += 1
        if index == 0:
            raise InputError(f"{self._path}: no frame of the video can be decoded")
        if index < self.count and (self.count / self._own_fps - own_s) > 0.5:
            self.problems.append(
                f"{self._path.name}: the video is cut off after {index} of {self.count} frames"
            )


@contextmanager
def open_footage(path: Path | str, fps: float | None = None) -> Iterator[PictureFiles | Video]:
    """A video, a folder of pictures or one picture. `fps` replaces the footage's own timing."""
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if fps is not None and not 0.01 <= fps <= 1000:
        raise InputError(f"the frame rate is {fps:g}; it must be 0.01 to 1000")
    if not is_video(path):
        yield PictureFiles(path, fps)
        return
    capture = cv2.VideoCapture()
    try:
        yield Video(path, capture, fps)
    finally:
        capture.release()


class VideoWriter:
    """A video that appears when the `with` block succeeds. Every frame is fitted to the size of the first."""

    def __init__(self, path: Path | str, fps: float) -> None:
        self._path, self._fps = Path(path), fps
        if self._path.suffix.lower() not in CODECS:
            raise InputError(f"{path}: a video's name must end in one of {', '.join(CODECS)}")
        self._writer: cv2.VideoWriter | None = None
        self._stack = ExitStack()

    def __enter__(self) -> "VideoWriter":
        return self

    def __exit__(self, *failure: Any) -> None:
        self._stack.__exit__(*failure)

    def write(self, pixels: np.ndarray) -> None:
        if self._writer is None:
            self._writer = self._open(*pixels.shape[1::-1])
        if pixels.shape[1::-1] != self._size:
            pixels = cv2.resize(pixels, self._size)
        self._writer.write(cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR) if pixels.ndim == 2 else pixels)

    def _open(self, width: int, height: int) -> cv2.VideoWriter:
        self._size = (width + width % 2, height + height % 2)  # Codecs keep colour for pairs of pixels.
        codec = cv2.VideoWriter.fourcc(*CODECS[self._path.suffix.lower()])
        temporary = self._stack.enter_context(replacing(self._path))
        writer = cv2.VideoWriter(str(temporary), cv2.CAP_FFMPEG, codec, round(self._fps, 2), self._size)
        self._stack.callback(writer.release)
        if not writer.isOpened():
            raise InputError(
                f"{self._path}: this OpenCV cannot write a {width} x {height} video of that kind"
            )
        return writer
