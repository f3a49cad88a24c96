"""Which of a recording's topics feeds which sensor."""

from collections.abc import Mapping
from pathlib import PurePosixPath

from crosswalk_tracker.pipeline.settings import Settings
from perception_io.errors import InputError
from perception_io.messages.topics import (
    CAMERA_INFO,
    IMAGE_TYPES,
    MOTION_TYPES,
    ODOMETRY,
    POINT_CLOUD,
    TF_MESSAGE,
    TF_STATIC,
    choose_topic,
    describe_topics,
)

Types = Mapping[str, str]
"""The type of each topic."""

SENSOR_TYPES = {"camera": IMAGE_TYPES, "lidar": (POINT_CLOUD,)}


def assign_topics(settings: Settings, types: Types) -> Settings:
    """Settings with every topic filled in, and without the rows of sensors that the recording lacks."""
    found = {name: sensor_topic(settings, name, types) for name in settings.sensor_kinds()}
    table = {name: row for name, row in settings.schedule.items() if not row.sensor or found[row.sensor]}
    if not any(row.is_detector for row in table.values()):
        wanted = " or ".join(sorted(set(settings.sensor_kinds().values())))
        raise InputError(f"no {wanted} topic to work on; found {describe_topics(types)}")
    settings = settings.model_copy(
        update={"schedule": table, "odometry_topic": motion_topic(settings, types)}
    )
    for name, kind in settings.sensor_kinds().items():
        settings = settings.with_sensor(name, topic=found[name])
        if kind == "camera":
            settings = settings.with_sensor(name, info_topic=info_topic(settings, name, types))
    return settings


def sensor_topic(settings: Settings, name: str, types: Types) -> str:
    """The sensor's topic, or an empty text if there is none."""
    kinds, wanted = settings.sensor_kinds(), settings.sensor(name).topic
    alike = [other for other in kinds if other != name and kinds[other] == kinds[name]]
    others = {settings.sensor(other).topic for other in alike}
    if wanted in others:
        raise InputError(f"each {kinds[name]} needs its own topic; set sensors.{name}.topic")
    free = {topic: type_name for topic, type_name in types.items() if topic not in others}
    try:
        return choose_topic(free, SENSOR_TYPES[kinds[name]], wanted, f"sensors.{name}.topic") or ""
    except InputError as error:
        other = f"; to do without it, give a schedule with no row for {name}" * (
            not wanted and len(kinds) > 1
        )
        raise InputError(f"{error}{other}") from None


def info_topic(settings: Settings, name: str, types: Types) -> str:
    """The CameraInfo that shares the most namespaces with the camera's images."""
    sensor = settings.sensor(name)
    if sensor.has_lens:
        return ""
    if not sensor.info_topic:
        shared = {
            topic: len(set(PurePosixPath(topic).parents) & set(PurePosixPath(sensor.topic).parents))
            for topic, type_name in types.items()
            if type_name == CAMERA_INFO and not _belongs_to_another(topic, sensor.topic, types)
        }
        types = {topic: CAMERA_INFO for topic, count in shared.items() if count == max(shared.values())}
    return choose_topic(types, [CAMERA_INFO], sensor.info_topic, f"sensors.{name}.info_topic") or ""


def motion_topic(settings: Settings, types: Types) -> str:
    """Odometry where there is some, else a twist."""
    has_odometry = not settings.odometry_topic and ODOMETRY in types.values()
    fitting = [ODOMETRY] if has_odometry else MOTION_TYPES
    return choose_topic(types, fitting, settings.odometry_topic, "odometry_topic") or ""


def rig_topics(settings: Settings, types: Types) -> list[str]:
    """Static transforms and calibration, once topics are assigned."""
    static = [topic for topic in types if types[topic] == TF_MESSAGE and topic.endswith(TF_STATIC)]
    return static + [topic for name in settings.sensor_kinds() if (topic := settings.sensor(name).info_topic)]


def input_topics(settings: Settings, types: Types) -> list[str]:
    """Everything that the graph reads, once topics are assigned."""
    sensors = [settings.sensor(name).topic for name in settings.sensor_kinds()]
    return [topic for topic in (*sensors, settings.odometry_topic, *rig_topics(settings, types)) if topic]


def _belongs_to_another(info: str, image: str, types: Types) -> bool:
    """Whether this calibration sits beside other images and not beside ours, as in a stereo pair."""
    beside = info.rpartition("/")[0] + "/"
    neighbours = [topic for topic in types if types[topic] in IMAGE_TYPES and topic.startswith(beside)]
    return bool(neighbours) and image not in neighbours
