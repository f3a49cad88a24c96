"""Videos and folders of pictures: reading them as timed frames, and writing a video."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import cv2
import numpy as np

from perception_io.errors import InputError
from perception_io.inputs import PICTURE_SUFFIXES, files_in, is_video
from perception_io.limits import check_image_size
from perception_io.messages.headers import NS_PER_S
from perception_io.messages.images import read_image
from perception_io.outputs import replacing

if TYPE_CHECKING:  # Imported where it is used, so that a run on a bag does not load FFmpeg.
    import av
    from av.container import InputContainer

FOLDER_FPS = 10.0  # The rate of KITTI and most other sets of driving pictures.
CODECS = {".mp4": "mpeg4", ".mov": "mpeg4", ".mkv": "mpeg4", ".avi": "mjpeg", ".webm": "libvpx"}
BITS_PER_PIXEL = 1.5
FINEST_QUANTISER = 3  # Finer steps only add bytes.
ROTATIONS = {90: cv2.ROTATE_90_COUNTERCLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_CLOCKWISE}
CUT_OFF_S = 0.5  # A stated length may be an estimate, so a smaller shortfall is not reported.

log = logging.getLogger(__name__)


class Picture(NamedTuple):
    name: str
    time_ns: int
    """From the first picture."""
    pixels: np.ndarray


class PictureFiles:
    """A folder of pictures, or one picture, at a steady rate."""

    def __init__(self, path: Path, fps: float | None) -> None:
        self._files = files_in(path, PICTURE_SUFFIXES) if path.is_dir() else [path]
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
    """A video file, upright and at one size, with each frame at its own time: phones vary their rate."""

    def __init__(self, path: Path, fps: float | None, stack: ExitStack) -> None:
        self._path, self._is_steady, self._stack = path, bool(fps), stack
        container, stream = self._open()
        self._unread = [(container, stream)]
        self._size = stream.codec_context.width, stream.codec_context.height
        check_image_size(*self._size)
        self._own_fps = float(stream.average_rate or stream.guessed_rate or 0)
        self.fps = fps or self._own_fps
        if not self.fps:
            raise InputError(f"{path}: the video does not state its frame rate; give one")
        duration_s = max(container.duration or 0, 0) / 1e6
        self.count = stream.frames or round(duration_s * self._own_fps)
        """As the file states it, which may be an estimate."""
        self.problems: list[str] = []

    def __iter__(self) -> Iterator[Picture]:
        from av.video.reformatter import VideoReformatter

        # Raw streams cannot seek, so only a second pass opens the file again.
        container, stream = self._unread.pop() if self._unread else self._open()
        first_stamp, stamp_s = stream.start_time or 0, float(stream.time_base or 0)
        converter = VideoReformatter()
        index, time_ns, own_s = 0, 0, 0.0
        for frame in _decodable_frames(container, stream):
            check_image_size(frame.width, frame.height)
            stamp = frame.dts if frame.pts is None else frame.pts
            own_s = 0.0 if stamp is None else (stamp - first_stamp) * stamp_s
            stated_ns = round(NS_PER_S * (index / self.fps if self._is_steady else own_s))
            time_ns = stated_ns if stated_ns > time_ns or index == 0 else time_ns + round(NS_PER_S / self.fps)
            bgr = converter.reformat(frame, *self._size, "bgr24", interpolation="BICUBIC", threads=1)
            pixels: np.ndarray = bgr.to_ndarray()
            if (degrees := frame.rotation % 360) in ROTATIONS:
                pixels = cv2.rotate(pixels, ROTATIONS[degrees])
            yield Picture(f"{self._path}#{index}", time_ns, np.ascontiguousarray(pixels))
            index += 1
        if index == 0:
            raise InputError(f"{self._path}: no frame of the video can be decoded")
        if index < self.count and self.count / (self._own_fps or self.fps) - own_s > CUT_OFF_S:
            self.problems.append(
                f"{self._path.name}: the video is cut off after {index} of {self.count} frames"
            )

    def _open(self) -> "tuple[InputContainer, av.VideoStream]":
        import av

        # Before version 19, which Python 3.10 cannot have, a tag that is not UTF-8 is an error by default.
        lenient: dict[str, Any] = (
            {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
        )
        try:  # An absolute name, since FFmpeg reads what stands before a colon as a protocol.
            container = self._stack.enter_context(av.open(str(self._path.resolve()), "r", **lenient))
            stream = next(each for each in container.streams.video if each.codec_context)
        except (av.FFmpegError, StopIteration):
            raise InputError(f"{self._path}: not a video that can be decoded") from None
        # FFmpeg's guessed times put the B-frames of an AVI out of step.
        container.flags &= ~av.container.Flags.gen_pts.value
        stream.codec_context.thread_type = "AUTO"
        stream.codec_context.thread_count = cv2.getNumThreads()  # In a pool, the worker's share of the cores.
        return container, stream


def _decodable_frames(container: "InputContainer", stream: "av.VideoStream") -> Iterator["av.VideoFrame"]:
    """The frames up to the end or the first damage."""
    from av import FFmpegError

    with suppress(FFmpegError):
        yield from container.decode(stream)
    with suppress(FFmpegError):
        yield from stream.decode(None)  # After damage, the decoder still holds a few.


@contextmanager
def open_footage(path: Path | str, fps: float | None = None) -> Iterator[PictureFiles | Video]:
    """A video, a folder of pictures or one picture. `fps` replaces the footage's own timing."""
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if fps is not None and not 0.01 <= fps <= 1000:
        raise InputError(f"the frame rate is {fps:g}; it must be 0.01 to 1000")
    with ExitStack() as stack:
        yield Video(path, fps, stack) if is_video(path) else PictureFiles(path, fps)


class VideoWriter(ExitStack):
    """A video that appears when the `with` block succeeds. Every frame is fitted to the size of the first."""

    def __init__(self, path: Path | str, fps: float) -> None:
        super().__init__()
        self._path, self._fps = Path(path), fps
        if self._path.suffix.lower() not in CODECS:
            raise InputError(f"{path}: a video's name must end in one of {', '.join(CODECS)}")
        self._stream: av.VideoStream | None = None

    def write(self, pixels: np.ndarray) -> None:
        import av

        self._stream = self._stream or self._open(*pixels.shape[1::-1])
        if pixels.shape[1::-1] != self._size:
            pixels = cv2.resize(pixels, self._size)
        frame = av.VideoFrame.from_ndarray(pixels, "gray" if pixels.ndim == 2 else "bgr24")
        self._container.mux(self._stream.encode(frame))

    def _open(self, width: int, height: int) -> "av.VideoStream":
        import av

        self._size = (width + width % 2, height + height % 2)  # Codecs keep colour for pairs of pixels.
        codec = CODECS[self._path.suffix.lower()]
        temporary = self.enter_context(replacing(self._path))
        self._container = container = self.enter_context(av.open(str(temporary), "w"))
        stream: Any = container.add_stream(codec, Fraction(self._fps).limit_denominator(100))
        encoder = stream.codec_context
        encoder.width, encoder.height = self._size
        encoder.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        encoder.bit_rate = round(BITS_PER_PIXEL * width * height * self._fps)
        encoder.qmin, encoder.thread_count = FINEST_QUANTISER, 1
        try:
            container.start_encoding()
        except av.FFmpegError as error:
            raise InputError(f"{self._path}: cannot write a {width} x {height} video ({error})") from None
        self.callback(lambda: container.mux(stream.encode(None)))
        return stream
