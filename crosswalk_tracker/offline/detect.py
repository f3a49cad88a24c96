"""The camera detector on picture and video files, each frame on its own."""

import logging
import math
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import cv2

from crosswalk_tracker.camera import detector
from crosswalk_tracker.camera.overlay import draw
from crosswalk_tracker.pipeline.rig import Rig
from crosswalk_tracker.pipeline.settings import Settings
from crosswalk_tracker.tracking.estimate import ahead_m
from perception_io.errors import InputError
from perception_io.inputs import PICTURE_SUFFIXES, VIDEO_SUFFIXES, files_in, is_video
from perception_io.messages.headers import NS_PER_S
from perception_io.messages.images import read_image
from perception_io.messages.readings import Frame
from perception_io.outputs import replacing
from perception_io.recordings.video import VideoWriter, open_footage

SENSOR = "camera"
MARK = ".crosswalks"
"""In the name of every annotated copy, so that none can replace its original."""

log = logging.getLogger(__name__)


def find_files(paths: list[Path]) -> list[Path]:
    """A folder stands for the pictures and videos in it, except earlier annotated copies."""
    files = []
    for path in paths:
        inside = [path]
        if path.is_dir():
            inside = [
                file
                for file in files_in(path, PICTURE_SUFFIXES + VIDEO_SUFFIXES)
                if not file.stem.endswith(MARK)
            ]
        if not inside:
            raise InputError(f"{path}: the folder holds no picture or video")
        files += inside
    return list(dict.fromkeys(files))


class FileDetector:
    def __init__(self, settings: Settings) -> None:
        sensor = settings.sensor(SENSOR)
        if sensor.has_lens != bool(sensor.mount):
            raise InputError("metres need both --camera-height and one of --calibration and --fov")
        self._settings = settings
        self._rig = Rig(settings) if sensor.mount else None

    def results(self, file: Path, annotated: Path | None) -> Iterator[dict[str, Any]]:
        """What each frame of `file` shows. `annotated` names the copy to draw on, less its extension."""
        if is_video(file):
            yield from self._video(file, annotated and Path(f"{annotated}{MARK}.mp4"))
            return
        frame = Frame(0, "", read_image(file))
        work = self._detect(file, frame)
        if annotated:
            with replacing(f"{annotated}{MARK}.jpg") as temporary:
                temporary.write_bytes(cv2.imencode(".jpg", draw(frame.pixels, work))[1].tobytes())
        yield {"file": str(file)} | self._describe(work)

    def _video(self, file: Path, annotated: Path | None) -> Iterator[dict[str, Any]]:
        with (
            open_footage(file) as video,
            VideoWriter(annotated, video.fps) if annotated else nullcontext() as writer,
        ):
            for index, (_, time_ns, pixels) in enumerate(video):
                frame = Frame(time_ns, "", pixels)
                work = self._detect(file, frame)
                if writer:
                    writer.write(draw(pixels, work))
                yield {
                    "file": str(file),
                    "frame": index,
                    "time_s": round(time_ns / NS_PER_S, 3),
                } | self._describe(work)
        for problem in video.problems:
            log.warning("%s", problem)

    def _detect(self, file: Path, frame: Frame) -> detector.Work:
        lens = mount = None
        if self._rig:
            try:
                lens = self._rig.camera(SENSOR, *frame.pixels.shape[1::-1])
                mount = self._rig.base_from(SENSOR, "")
            except InputError as error:
                raise InputError(f"{file}: {error}") from None
        return detector.finish(detector.start(SENSOR, frame, self._settings.camera, lens, mount))

    def _describe(self, work: detector.Work) -> dict[str, Any]:
        crosswalks: list[dict[str, Any]] = [
            {
                "polygon_px": found.polygon_px.round(1).tolist(),
                "score": round(found.score, 3),
                "stripes": len(found.places),
            }
            for found in work.crosswalks
        ]
        for crosswalk, detection in zip(crosswalks, work.detections, strict=False):
            metres = {"distance_m": ahead_m(detection, self._settings.front_offset_m)} | vars(detection)
            # JSON has no infinity.
            crosswalk |= {
                name: None if v is None or math.isinf(v) else round(v, 3) for name, v in metres.items()
            }
        return {"crosswalks": crosswalks} | ({"blind": work.blind_reason} if work.blind_reason else {})
