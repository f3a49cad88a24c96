"""The subscriptions that keep a worker's vehicle state up to date."""

import importlib.util
from functools import partial

from rclpy.node import Node

from crosswalk_tracker.nodes.graph import TRANSFORMS_FILE
from crosswalk_tracker.pipeline.settings import Settings
from crosswalk_tracker.pipeline.state import VehicleState
from crosswalk_tracker.pipeline.topics import motion_topic
from perception_io.messages.topics import MOTION_TYPES, TF_MESSAGE, TF_STATIC
from perception_io.ros.feeds import Feed, Refusals
from perception_io.ros.launching.workspace import Workspace
from perception_io.ros.ports import Inlet, Received


class StateInputs:
    """Reads static transforms and odometry, and whatever else a job adds to `inlets`."""

    def __init__(self, node: Node, workspace: Workspace, settings: Settings) -> None:
        self.state, self.refusals = VehicleState(settings), Refusals()
        choose = partial(motion_topic, settings)
        self.odometry = Feed(node, settings.odometry_topic, MOTION_TYPES, choose, "odometry_topic", depth=50)
        transforms = Inlet(node, depth=100)
        self.inlets = [transforms, self.odometry]
        recorded = workspace.path / TRANSFORMS_FILE
        if recorded.exists():
            with self.refusals:
                self.state.add(Received(TF_STATIC, TF_MESSAGE, recorded.read_bytes()))
        elif importlib.util.find_spec("tf2_msgs"):
            transforms.open(TF_STATIC, TF_MESSAGE, reliable=True, latched=True)
        else:
            node.get_logger().warning(f"tf2_msgs is not installed, so {TF_STATIC} is not read")

    def update(self) -> None:
        """Take in what has arrived since the last call."""
        for inlet in self.inlets:
            for received in inlet.drain():
                with self.refusals:
                    self.state.add(received)
