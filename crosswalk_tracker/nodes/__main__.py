"""One process of the graph: `python -m crosswalk_tracker.nodes NAME WORKSPACE [--ros-args ...]`."""

import sys
from functools import partial
from pathlib import Path

from rclpy.node import Node

from crosswalk_tracker.nodes.graph import PLAYER, SETTINGS_FILE
from crosswalk_tracker.pipeline.settings import Settings
from crosswalk_tracker.pipeline.topics import SENSOR_TYPES, sensor_topic
from perception_io.errors import InputError
from perception_io.ros import parameters
from perception_io.ros.feeds import Feed, Frames
from perception_io.ros.launching.workspace import Workspace
from perception_io.ros.node import Job, WorkerNode
from perception_io.ros.process import launched, ros_node
from perception_io.settings.parameters import build, read_parameters


def make_job(node: WorkerNode, settings: Settings) -> Job:
    """The worker's job. Each imports only what it runs, since start-up time is mostly imports."""
    row = settings.schedule[node.get_name()]
    if row.task == "tracker":
        from crosswalk_tracker.nodes.tracker import TrackerJob

        return TrackerJob(node, settings)

    topic, choose = settings.sensor(row.sensor).topic, partial(sensor_topic, settings, row.sensor)
    feed = Feed(node, topic, SENSOR_TYPES[row.sensor_kind], choose, f"sensors.{row.sensor}.topic")
    frames = Frames(feed, claims=node.workspace.path / f"{row.sensor}.{row.task}.claims")
    if row.task == "segmentation":
        from crosswalk_tracker.pipeline.outputs.topics import labelled_points
        from spvnas_pipeline.node import SegmentationJob

        output = labelled_points(row.sensor).topic
        return SegmentationJob(
            node,
            settings.segmentation,
            frames,
            output,
            settings.tracker_row,
            settings.realtime.idle_segmentation,
        )

    from crosswalk_tracker.nodes.detector import CameraJob, LidarJob

    return (CameraJob if row.task == "camera" else LidarJob)(node, settings, row, frames)


def main(name: str, workspace: Workspace, ros_arguments: list[str]) -> None:
    values = read_parameters(workspace.path / SETTINGS_FILE)
    make = Node if name == PLAYER else partial(WorkerNode, workspace=workspace)
    with launched(workspace) as stop, ros_node(make, name, ros_arguments) as node:
        workspace.note_shared_memory()
        if isinstance(node, WorkerNode):
            settings = build(Settings, values | parameters.take_overrides(node))
            parameters.declare(node, settings)
            node.run(make_job(node, settings), settings.schedule[name], stop)
        else:
            from crosswalk_tracker.nodes.player import Player

            Player(node, workspace, build(Settings, values), stop).run()


if __name__ == "__main__":
    try:
        main(sys.argv[1], Workspace(Path(sys.argv[2])), sys.argv[3:])
    except (InputError, OSError) as error:
        sys.exit(f"error: {sys.argv[1]}: {error}")
