"""What every row but segmentation must know: where the sensors sit, and how the vehicle moves."""

import importlib.util
import json
from functools import partial
from types import SimpleNamespace

from rclpy.node import Node

from crosswalk_tracker.core.ego import EgoMotion
from crosswalk_tracker.nodes.graph import TRANSFORMS_FILE
from crosswalk_tracker.pipeline.rig import Rig
from crosswalk_tracker.pipeline.settings import Settings
from crosswalk_tracker.pipeline.topics import motion_topic
from perception_io.messages.topics import MOTION_TYPES, TF_MESSAGE, TF_STATIC
from perception_io.ros.feeds import Feed, Refusals
from perception_io.ros.launching.workspace import Workspace
from perception_io.ros.ports import Inlet


class Surroundings:
    def __init__(self, node: Node, workspace: Workspace, settings: Settings) -> None:
        self.rig, self.ego, self.refusals = Rig(settings), EgoMotion(), Refusals()
        choose = partial(motion_topic, settings)
        self.odometry = Feed(node, settings.odometry_topic, MOTION_TYPES, choose, "odometry_topic", depth=50)
        self._transforms = Inlet(node, depth=100)
        recorded = workspace.path / TRANSFORMS_FILE
        if recorded.exists():
            with self.refusals:
                self.rig.add_transforms(json.loads(recorded.read_text(), object_hook=_with_attributes))
        elif importlib.util.find_spec("tf2_msgs"):
            self._transforms.open(TF_STATIC, TF_MESSAGE, reliable=True, latched=True)
        else:
            node.get_logger().warning(f"tf2_msgs is not installed, so {TF_STATIC} is not read")

    def update(self) -> None:
        """Take in what has arrived since the last turn."""
        for received in self._transforms.drain():
            with self.refusals:
                self.rig.add_transforms(received.message())
        for received in self.odometry.drain():
            with self.refusals:
                self.ego.add(self.rig.base_motion(received.message()))


def _with_attributes(values: dict[str, object]) -> SimpleNamespace:
    return SimpleNamespace(**values)
