"""Whether each sensor has a topic, and whether its publishers can be heard."""

from collections.abc import Iterator, Sequence

from crosswalk_tracker.pipeline.settings import Settings
from crosswalk_tracker.pipeline.topics import Types, assign_topics
from crosswalk_tracker.preflight.finding import Finding
from perception_io.errors import InputError
from perception_io.messages.topics import TF_STATIC

Publisher = tuple[str, bool, bool]
"""A node's name, and whether it is reliable and transient local."""


def check_topics(settings: Settings, types: Types) -> tuple[Settings | None, list[Finding]]:
    """The settings with their topics assigned, or None if there is nothing to work on."""
    fix = "publish Image, CompressedImage or PointCloud2; raw packets must go through their driver first"
    try:
        assigned = assign_topics(settings, types)
    except InputError as error:
        return None, [Finding.of("error", "topics", error, fix)]
    absent = [name for name in settings.sensor_kinds() if name not in assigned.sensor_kinds()]
    fix = "start its driver, or take its rows out of the schedule"
    return assigned, [Finding("warning", name, "there is no topic for it", fix) for name in absent]


def qos_findings(topic: str, publishers: Sequence[Publisher]) -> Iterator[Finding]:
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
