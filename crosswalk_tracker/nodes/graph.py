"""The processes of a live graph: names, commands and environments. Launchers only start and stop them."""

import dataclasses
import json
import logging
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from crosswalk_tracker.pipeline.settings import CONFIG, Settings
from crosswalk_tracker.pipeline.topics import assign_topics, rig_topics
from perception_io.errors import InputError
from perception_io.messages.conversion import serialize
from perception_io.messages.topics import TF_MESSAGE
from perception_io.recordings.bags import Bag
from perception_io.ros.launching.environment import live_environment, private_environment, require_ros
from perception_io.ros.launching.supervisor import Process
from perception_io.ros.launching.workspace import Workspace
from perception_io.settings.parameters import dump_settings

PLAYER = "bag_player"
SETTINGS_FILE, PLAYBACK_FILE, TRANSFORMS_FILE = "settings.yaml", "playback.json", "transforms.cdr"

SHARED_MEMORY_PROFILE = CONFIG / "fastdds.xml"
ANY_DRIVER_PROFILE = CONFIG / "fastdds_any_driver.xml"

# Parallelism comes from the table. Thread pools would spin on the other workers' cores.
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1", "NUMBA_NUM_THREADS": "1"}
EVERY_PROCESS = {"OPENBLAS_NUM_THREADS": "1", "OMP_WAIT_POLICY": "PASSIVE"}

ROS_NAME = re.compile(r"(~?/)?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", re.ASCII)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Playback:
    bag: Path
    rate: float = 1.0
    loop: bool = False


@dataclass(frozen=True)
class Graph:
    settings: Settings
    processes: list[Process]
    workspace: Workspace
    """Whoever runs the processes closes it afterwards."""
    environment: Mapping[str, str]
    """In which a viewer or any other node meets the graph."""
    ros_arguments: list[str]
    """The namespace and remappings that every process has."""

    def to_json(self) -> str:
        return json.dumps(
            {
                "processes": [dataclasses.asdict(process) for process in self.processes],
                "workspace": str(self.workspace.path),
                "environment": self.environment,
                "base_frame": self.settings.base_frame,
                "use_sim_time": self.settings.use_sim_time,
            }
        )


def vehicle_graph(settings: Settings, domain: int | None = None, remappings: Sequence[str] = ()) -> Graph:
    """A worker for each row, on live sensors, in the user's own domain unless one is given."""
    require_ros()
    if "front_offset_m" not in settings.model_fields_set:
        log.warning(
            "front_offset_m is not set, so distances start at %s and not at the bumper", settings.base_frame
        )
    return _graph(settings, live_environment(ANY_DRIVER_PROFILE, domain), remappings, [])


def replay_graph(
    settings: Settings, playback: Playback, domain: int | None = None, remappings: Sequence[str] = ()
) -> Graph:
    """The same workers and a bag player, on this host only, in an unused domain unless one is given."""
    require_ros()
    if not 0.01 <= playback.rate <= 100:
        raise InputError(f"the rate must be between 0.01 and 100, not {playback.rate:g}")
    with Bag(playback.bag) as bag:
        settings = assign_topics(settings, bag.types).model_copy(update={"use_sim_time": True})
        static = [topic for topic in rig_topics(settings, bag.types) if bag.types[topic] == TF_MESSAGE]
        links = [link for record in bag.messages(static) for link in record.message().transforms]
    environment = private_environment(SHARED_MEMORY_PROFILE, domain)
    graph = _graph(settings, environment, remappings, [PLAYER])
    (graph.workspace.path / PLAYBACK_FILE).write_text(json.dumps(dataclasses.asdict(playback), default=str))
    # Workers get the static transforms from here and not from a topic, so a replay needs no tf2_msgs.
    (graph.workspace.path / TRANSFORMS_FILE).write_bytes(serialize(TF_MESSAGE, {"transforms": links}))
    log.info("replaying on this host only; its topics are in ROS_DOMAIN_ID=%s", environment["ROS_DOMAIN_ID"])
    return graph


def _graph(
    settings: Settings, environment: dict[str, str], remappings: Sequence[str], players: list[str]
) -> Graph:
    if PLAYER in settings.schedule:
        raise InputError(f"{PLAYER!r} is the name of the bag player; rename that row")
    sensors = settings.sensors.values()
    for topic in (
        settings.odometry_topic,
        *(t for sensor in sensors for t in (sensor.topic, sensor.info_topic)),
    ):
        _check_name(topic)
    for rule in remappings:
        source, _, target = rule.partition(":=")
        if not (source and target):
            raise InputError(f"expected a remapping as FROM:=TO, got {rule!r}")
        _check_name(source.rpartition(":")[2])  # a node's name may come first
        _check_name(target)
    ros_arguments = [word for rule in remappings for word in ("--ros-args", "-r", rule)]
    tasks = {name: row.task for name, row in settings.schedule.items()}
    # Segmentation goes first because it takes longest to start.
    names = [*sorted(tasks, key=lambda name: tasks[name] != "segmentation"), *players]
    workspace = Workspace.create(names)
    (workspace.path / SETTINGS_FILE).write_text(dump_settings(settings))
    processes = [
        Process(
            name,
            [sys.executable, "-m", "crosswalk_tracker.nodes", name, str(workspace.path), *ros_arguments],
            environment | EVERY_PROCESS | ({} if tasks.get(name) == "segmentation" else ONE_THREAD),
            ends_graph=name == PLAYER,
        )
        for name in names
    ]
    return Graph(settings, processes, workspace, environment, ros_arguments)


def _check_name(name: str) -> None:
    if name and not ROS_NAME.fullmatch(name):
        raise InputError(f"{name!r} is not a ROS name: use letters, digits and underscores between slashes")
