"""Segmentation beside the virtual clock."""

import logging
from collections.abc import Sequence

from crosswalk_tracker.offline.clock import VirtualClock
from crosswalk_tracker.offline.sinks import Labelled, Sink
from crosswalk_tracker.pipeline.outputs.topics import labelled_points
from perception_io.errors import InputError
from perception_io.messages.conversion import MadeRecord
from perception_io.recordings.source import RecordLike
from spvnas_pipeline.labelled import labelled_cloud
from spvnas_pipeline.segmenter import Segmenter

log = logging.getLogger(__name__)


class Segmentation:
    """Labels every scan. As live, the detector does not wait: it gets the labels of the scan before."""

    def __init__(self, clock: VirtualClock, sinks: Sequence[Sink]) -> None:
        settings = clock.settings
        self._clock, self._sinks = clock, sinks
        self._segmenter = Segmenter.from_settings(settings.segmentation)
        log.info("%s", self._segmenter.notice)
        self._sensor_of = {settings.sensor(name).topic: name for name in settings.sensors_of("segmentation")}
        self._previous: dict[str, MadeRecord] = {}

    def add(self, record: RecordLike) -> None:
        sensor = self._sensor_of.get(record.topic)
        if sensor is None:
            return
        if sensor in self._previous:
            self._clock.state.add(self._previous.pop(sensor))
        try:
            message = record.message()
            cloud = {"header": message.header, **labelled_cloud(self._segmenter, message)}
        except InputError as error:
            self._clock.note(f"{record.topic}: {error}")
            return
        self._previous[sensor] = labelled = MadeRecord(*labelled_points(sensor), record.arrival_ns, cloud)
        for sink in self._sinks:
            sink(Labelled(sensor, labelled))
