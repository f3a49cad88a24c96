"""Recordings whose arrival times are on another clock than all of their stamps.

That is what a simulator, a converter or a recording of a replay leaves. The sensors agree with each
other, so nothing is wrong with the drive, and it is played by their clock.
"""

import dataclasses
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from crosswalk_tracker.pipeline.settings import Settings
from crosswalk_tracker.pipeline.topics import input_topics
from crosswalk_tracker.schedule.table import NS_PER_MS
from crosswalk_tracker.tracking.tracker import EARLY_NS
from perception_io.errors import InputError
from perception_io.messages.headers import NS_PER_S, stamp_ns
from perception_io.recordings.bags import Bag
from perception_io.recordings.source import Source

AGREEMENT_NS = 2 * NS_PER_S  # Topics start at different moments, and a simulator runs at its own pace.


def timed_records(source: Source, settings: Settings, note: Callable[[str], object]) -> Iterator[Any]:
    """Everything that the graph reads, once topics are assigned, with arrival times on the sensors' clock."""
    sensors = [settings.sensor(name) for name in settings.sensor_kinds()]
    offsets_ns = {sensor.topic: sensor.time_offset_ns for sensor in sensors}
    offsets_ns |= {settings.odometry_topic: 0} if settings.odometry_topic else {}

    def stamp_of(record: Any) -> int:
        """0 if it has none."""
        with suppress(InputError, KeyError):
            offset_ns, own_ns = offsets_ns[record.topic], stamp_ns(record.message().header)
            return own_ns and own_ns + offset_ns
        return 0

    recorded_topics = offsets_ns if isinstance(source, Bag) else ()  # Other sources have only one clock.
    firsts = [record for topic in recorded_topics for record in islice(source.messages([topic]), 2)]
    stamped = [(record.arrival_ns, stamp) for record in firsts if (stamp := stamp_of(record))]
    delays_ns = [arrival_ns - stamp for arrival_ns, stamp in stamped]
    is_usable = [-EARLY_NS <= delay_ns <= settings.tracker.max_delay_ms * NS_PER_MS for delay_ns in delays_ns]
    records: Iterator[Any] = source.messages(input_topics(settings, source.types))
    if not stamped or any(is_usable) or max(delays_ns) - min(delays_ns) > AGREEMENT_NS:
        yield from records
        return
    note(f"the recorder's clock is {delays_ns[0] / NS_PER_S:+.1f} s from the sensors', so theirs is used")
    now_ns = min(stamp for _, stamp in stamped)
    for record in records:
        now_ns = max(now_ns, stamp_of(record))
        yield dataclasses.replace(record, arrival_ns=now_ns)
