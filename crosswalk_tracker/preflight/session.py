"""The check from start to finish, on a recording or on live topics."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from crosswalk_tracker.pipeline.retiming import timed_records
from crosswalk_tracker.pipeline.settings import Settings
from crosswalk_tracker.pipeline.topics import Types, assign_topics, input_topics
from crosswalk_tracker.preflight.checker import Preflight
from crosswalk_tracker.preflight.finding import Finding, worst_first
from perception_io.console import progress
from perception_io.errors import InputError
from perception_io.messages.topics import TF_STATIC
from perception_io.recordings.footage import open_source
from perception_io.recordings.source import RecordLike
from perception_io.ros.launching.environment import require_ros

Publisher = tuple[str, bool, bool]
"""A node's name, and whether it is reliable and transient local."""


def check_recording(path: Path, settings: Settings) -> list[Finding]:
    with open_source(path) as source:
        assigned, found = _assign(settings, source.types)
        if assigned is None:
            return found
        topics = input_topics(assigned, source.types)
        notes: list[str] = []
        records = progress(
            timed_records(source, assigned, notes.append),
            "checking",
            sum(source.topics[name].count for name in topics),
        )
        found += _analyse(assigned, source.types, records, source.problems)
    fix = "live, stamps must be on the ROS clock: synchronise the sensors, or set use_sim_time"
    return worst_first(found + [Finding("warning", "recording", note, fix) for note in notes])


def check_live(settings: Settings, seconds: float) -> list[Finding]:
    require_ros()
    from crosswalk_tracker.nodes.listen import Listener

    with Listener(settings.use_sim_time) as live:
        assigned, found = _assign(settings, live.types)
        if assigned is None:
            return found
        topics = input_topics(assigned, live.types)
        found += _analyse(assigned, live.types, live.messages(topics, seconds), [])
        found += [
            Finding.of("warning", "ROS", problem, "install what is missing") for problem in live.problems
        ]
        for topic in topics:
            found += qos_findings(topic, live.publishers(topic))
        return worst_first(found)


def qos_findings(topic: str, publishers: list[Publisher]) -> Iterator[Finding]:
    """Our sensor subscriptions match any publisher, so only two things can go wrong."""
    if topic.endswith(TF_STATIC):
        for node, is_reliable, is_latched in publishers:
            if not (is_reliable and is_latched):
                text = f"{node} publishes {topic} in a way that no tf2 listener receives"
                yield Finding("error", "QoS", text, "make it reliable and transient local")
    elif len(publishers) > 1:
        text = f"{topic} has several publishers: {', '.join(node for node, _, _ in publishers)}"
        yield Finding("warning", "QoS", text, "stop all but one, or give each sensor its own topic")
    elif publishers:
        node, is_reliable, _ = publishers[0]
        yield Finding(
            "ok", "QoS", f"{node} publishes {topic} {'reliably' if is_reliable else 'with best effort'}"
        )


def _assign(settings: Settings, types: Types) -> tuple[Settings | None, list[Finding]]:
    fix = "publish Image, CompressedImage or PointCloud2; raw packets must go through their driver first"
    try:
        assigned = assign_topics(settings, types)
    except InputError as error:
        return None, [Finding.of("error", "topics", error, fix)]
    absent = [name for name in settings.sensor_kinds() if name not in assigned.sensor_kinds()]
    fix = "start its driver, or take its rows out of the schedule"
    return assigned, [Finding("warning", name, "there is no topic for it", fix) for name in absent]


def _analyse(
    settings: Settings, types: Types, records: Iterable[RecordLike], problems: list[str]
) -> list[Finding]:
    preflight = Preflight(settings, types, time_cameras=True)
    preflight.warm_up()
    for record in records:
        preflight.add(record)
    return preflight.findings(problems)
