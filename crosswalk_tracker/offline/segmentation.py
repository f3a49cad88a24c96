"""Segmentation beside the virtual clock."""

import logging
from collections.abc import Sequence

import numpy as np

from crosswalk_tracker.offline.clock import VirtualClock
from crosswalk_tracker.offline.sinks import Labelled, Sink
from crosswalk_tracker.pipeline.tasks import LidarTask
from perception_io.clouds import cloud_records, decode_cloud
from perception_io.errors import InputError
from perception_io.messages.conversion import build
from perception_io.messages.readings import Scan
from perception_io.messages.topics import POINT_CLOUD
from perception_io.recordings.source import RecordLike
from spvnas_pipeline.labelled import labelled_cloud
from spvnas_pipeline.segmenter import Segmenter

log = logging.getLogger(__name__)


class Segmentation:
    """Labels every scan. As live, the detector does not wait: it gets the road of the scan before."""

    def __init__(self, clock: VirtualClock, sinks: Sequence[Sink]) -> None:
        settings = clock.settings
        self._clock, self._sinks = clock, sinks
        self._segmenter = Segmenter.from_settings(settings.segmentation)
        log.info("%s", self._segmenter.notice)
        rows = [row for row in settings.schedule.values() if row.task == "segmentation"]
        self._sensor_of = {settings.sensor(row.sensor).topic: row.sensor for row in rows}
        self._previous: dict[str, tuple[Scan, np.ndarray]] = {}

    def add(self, record: RecordLike) -> None:
        sensor = self._sensor_of.get(record.topic)
        if sensor is None:
            return
        for task in self._clock.tasks.values() if sensor in self._previous else ():
            if isinstance(task, LidarTask) and task.row.sensor == sensor:
                task.use_labels(*self._previous[sensor])
        try:
            message = record.message()
            scan = decode_cloud(message)
            cloud = {"header": message.header, **labelled_cloud(self._segmenter, message)}
        except InputError as error:
            self._clock.note(f"{record.topic}: {error}")
            return
        points = cloud_records(build(POINT_CLOUD, cloud)).ravel()
        self._previous[sensor] = scan, points["label"]
        xyz, rgb = self._in_base_frame(sensor, scan), points["rgb"].view(np.uint32)
        for sink in self._sinks:
            sink.add(Labelled(sensor, record.arrival_ns, scan.stamp_ns, cloud, xyz, rgb[: len(xyz)]))

    def _in_base_frame(self, sensor: str, scan: Scan) -> np.ndarray:
        try:
            mount = self._clock.rig.base_from(sensor, scan.frame_id).astype(np.float32)
        except InputError:
            return scan.xyz[:0]
        return scan.xyz @ mount[:3, :3].T + mount[:3, 3]
