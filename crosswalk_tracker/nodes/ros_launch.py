"""The graph as `ros2 launch` actions.

`ros2 launch` runs on the system's Python, which may lack this package's libraries. So this module imports
none of them, and asks the installed `crosswalk` command for the processes.
"""

import atexit
import json
import os
import shutil
import subprocess
from functools import partial
from pathlib import Path
from typing import Any

from ament_index_python import get_package_prefix, get_package_share_directory
from launch.actions import DeclareLaunchArgument, OpaqueFunction, RegisterEventHandler, Shutdown
from launch.conditions import evaluate_condition_expression
from launch.event_handlers import OnProcessExit
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

from launch import LaunchContext, LaunchDescription
from perception_io.errors import InputError
from perception_io.ros.launching.supervisor import RESPAWN_DELAY_S, Process
from perception_io.ros.launching.workspace import Workspace

PACKAGE = "crosswalk_perception"

SHARED_ARGUMENTS = (
    ("camera_topic", "", "Image or CompressedImage topic; by default found by type."),
    ("camera_info_topic", "", "CameraInfo topic; by default the one beside the images."),
    ("lidar_topic", "", "PointCloud2 topic; by default found by type."),
    ("odometry_topic", "", "Odometry or TwistStamped topic; by default found by type."),
    ("schedule", "", "Schedule table; by default the paper's."),
    ("params", "", "Parameter file with any other settings."),
    ("model", "", "Segmentation model; by default the bundled one."),
    ("segmentation", "true", "Run the segmentation rows."),
    ("rviz", "false", "Open rviz2."),
    ("namespace", "", "Namespace of nodes and outputs."),
)
OPTIONS = ("bag", "domain", "rate", "schedule", "params")
TEXT_SETTINGS = {
    "camera_topic": "sensors.camera.topic",
    "camera_info_topic": "sensors.camera.info_topic",
    "lidar_topic": "sensors.lidar.topic",
    "odometry_topic": "odometry_topic",
    "model": "segmentation.model",
}


def describe(*own: DeclareLaunchArgument) -> LaunchDescription:
    """A launch file with its `own` arguments and the shared ones."""
    shared = [
        DeclareLaunchArgument(name, default_value=default, description=text)
        for name, default, text in SHARED_ARGUMENTS
    ]
    names = [argument.name for argument in (*own, *shared)]
    return LaunchDescription([*own, *shared, OpaqueFunction(function=_actions, args=[names])])


def _actions(context: LaunchContext, names: list[str]) -> list[Any]:
    given = {name: value for name in names if (value := context.launch_configurations[name])}
    graph = _ask_for_graph(context, given)
    workspace = Workspace(Path(graph["workspace"]))
    atexit.register(workspace.close)
    namespace = given.get("namespace")
    actions = []
    for process in (Process(**fields) for fields in graph["processes"]):
        node = Node(
            executable=process.command[0],
            arguments=process.command[1:],
            env=process.child_environment(),
            exec_name=process.name,
            namespace=namespace,
            output="screen",
            respawn=True,
            respawn_delay=RESPAWN_DELAY_S,
        )
        on_exit = OnProcessExit(target_action=node, on_exit=partial(_after_exit, process, workspace))
        actions += [RegisterEventHandler(on_exit), node]
    if _is_true(context, "rviz"):
        view = Path(get_package_share_directory(PACKAGE), "config", "crosswalk.rviz")
        rviz = Node(
            package="rviz2",
            executable="rviz2",
            arguments=["-d", str(view), "-f", graph["base_frame"]],
            parameters=[{"use_sim_time": graph["use_sim_time"]}],
            env=graph["environment"],
            namespace=namespace,
        )
        actions.append(rviz)
    return actions


def _ask_for_graph(context: LaunchContext, given: dict[str, str]) -> dict[str, Any]:
    prefix = Path(get_package_prefix(PACKAGE))
    places = os.pathsep.join([str(prefix / "lib" / PACKAGE), str(prefix / "bin")])  # colcon's, and pip's
    command = [shutil.which("crosswalk", path=places) or "crosswalk", "launch", "--describe"]
    command += [f"--{name}={os.path.expanduser(given[name])}" for name in OPTIONS if name in given]  # noqa: PTH111
    command += [
        f"--set={key}={json.dumps(given[name])}" for name, key in TEXT_SETTINGS.items() if name in given
    ]
    command += [f"--set={name}={given[name]}" for name in ("front_offset_m", "use_sim_time") if name in given]
    if "loop" in given and _is_true(context, "loop"):
        command.append("--loop")
    if not _is_true(context, "segmentation"):
        command.append("--no-segmentation")
    answer = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    if answer.returncode:
        raise InputError("the nodes were not started; the reason is above")
    return json.loads(answer.stdout)


def _after_exit(process: Process, workspace: Workspace, event: Any, context: LaunchContext) -> Any:
    if context.is_shutdown:
        return None
    if process.failed(event.returncode, workspace):
        raise InputError(f"{process.name} could not start")  # ends the launch with a failing status
    return Shutdown(reason="the bag has ended") if process.finished(event.returncode) else None


def _is_true(context: LaunchContext, name: str) -> bool:
    return evaluate_condition_expression(context, [LaunchConfiguration(name)])
