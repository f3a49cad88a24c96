"""A recording's messages, made ready for the virtual clock."""

from collections.abc import Iterator

from crosswalk_tracker.offline.clock import VirtualClock
from crosswalk_tracker.pipeline.retiming import timed_records
from crosswalk_tracker.pipeline.topics import input_topics, rig_topics
from perception_io.console import progress
from perception_io.messages.topics import TF_MESSAGE
from perception_io.recordings.source import RecordLike, Source


def records_for(clock: VirtualClock, source: Source, title: str) -> Iterator[RecordLike]:
    """Everything that the clock's rows read, under a progress bar.

    Transforms and calibration hold from the start, even if the recorder wrote them after some frames.
    """
    for topic in rig_topics(clock.settings, source.types):
        for record in source.messages([topic]):
            clock.learn(record)
            if record.type != TF_MESSAGE:
                break
    total = sum(source.topics[topic].count for topic in input_topics(clock.settings, source.types))
    return progress(timed_records(source, clock.settings, clock.note), title, total)
