"""A video or a folder of pictures, presented as a bag with one camera topic."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from perception_io.inputs import is_footage
from perception_io.messages.conversion import MadeRecord, header, image
from perception_io.messages.headers import NS_PER_S
from perception_io.messages.topics import IMAGE
from perception_io.recordings.bags import Bag
from perception_io.recordings.source import Topic
from perception_io.recordings.video import PictureFiles, Video, open_footage

TOPIC = "/camera/image"
FRAME = "camera"
START_NS = NS_PER_S  # In ROS a stamp of zero means that there is none.


class Footage:
    """Has no calibration and no transforms, so the lens and the mount must come from the settings."""

    def __init__(self, pictures: PictureFiles | Video) -> None:
        self._pictures = pictures
        self.fps = pictures.fps
        self.topics = {TOPIC: Topic(TOPIC, IMAGE, pictures.count)}
        self.types = {TOPIC: IMAGE}
        self.problems = pictures.problems
        self.start_ns = START_NS
        self.end_ns = START_NS + round(max(pictures.count - 1, 0) / pictures.fps * NS_PER_S)

    def messages(self, topics: Collection[str] | None = None) -> Iterator[MadeRecord]:
        for picture in self._pictures if topics is None or TOPIC in topics else ():
            stamp_ns = START_NS + picture.time_ns
            fields = {"header": header(stamp_ns, FRAME), **image(picture.pixels)}
            yield MadeRecord(TOPIC, IMAGE, stamp_ns, fields)


@contextmanager
def open_source(path: Path, fps: float | None = None) -> Iterator[Bag | Footage]:
    """Whatever recording is at `path`. `fps` applies to footage only."""
    if is_footage(path):
        with open_footage(path, fps) as pictures:
            yield Footage(pictures)
    else:
        with Bag(path) as bag:
            yield bag
