"""Live topics in the form of a bag, for the preflight check. It only subscribes."""

import importlib.util
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack

from rclpy.node import Node

from crosswalk_tracker.nodes.graph import ANY_DRIVER_PROFILE
from perception_io.messages.topics import IMAGE_TYPES, POINT_CLOUD, TF_MESSAGE
from perception_io.recordings.bags import Record
from perception_io.ros.clock import SimulatedClock
from perception_io.ros.feeds import published_topics
from perception_io.ros.launching.environment import entered, live_environment
from perception_io.ros.ports import CLOCK, Inlet, offered
from perception_io.ros.process import ros_node

LOOK_S, STEADY_LOOKS, MOST_LOOKS = 0.1, 15, 100
POLL_S = 0.005
LARGE_TYPES = {*IMAGE_TYPES, POINT_CLOUD}


class Listener:
    """Hears what the rows would hear: it has their QoS and their DDS profile. Use it in a `with` block."""

    def __init__(self, use_sim_time: bool = False, domain: int | None = None) -> None:
        self._use_sim_time, self._domain = use_sim_time, domain
        self.types: dict[str, str] = {}
        """The type of each topic that has a publisher."""
        self.problems: list[str] = []

    def __enter__(self) -> "Listener":
        with ExitStack() as stack:
            stack.enter_context(entered(live_environment(ANY_DRIVER_PROFILE, self._domain)))
            self._node = stack.enter_context(ros_node(Node, "crosswalk_check"))
            self._discover()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def publishers(self, topic: str) -> list[tuple[str, bool, bool]]:
        """For each publisher: its node's name, whether it is reliable, and whether it is latched."""
        return [(offer.node, offer.reliable, offer.latched) for offer in offered(self._node, topic)]

    def messages(self, topics: Collection[str], seconds: float) -> Iterator[Record]:
        """What arrives on `topics` within `seconds`, with arrival times on the ROS clock."""
        inlets = {topic: inlet for topic in topics if (inlet := self._follow(topic))}
        clock, ticks = SimulatedClock(), Inlet(self._node, depth=1)
        if self._use_sim_time:
            ticks.open(*CLOCK)
        end_s = time.monotonic() + seconds
        while time.monotonic() < end_s:
            time.sleep(POLL_S)
            clock.follow(ticks.take())
            steady_ns = time.monotonic_ns()
            now_ns, rate = (
                (clock.now_ns(steady_ns), clock.rate) if self._use_sim_time else (time.time_ns(), 1)
            )
            if now_ns is None:
                continue
            for topic, inlet in inlets.items():
                for received in inlet.drain():
                    arrival_ns = now_ns + round((received.arrived_ns - steady_ns) * rate)
                    yield Record(topic, self.types[topic], arrival_ns, received.cdr)
        if self._use_sim_time and clock.now_ns(time.monotonic_ns()) is None:
            self.problems.append("use_sim_time is set, and nothing arrives on /clock")

    def _discover(self) -> None:
        """Look until a sensor has appeared and nothing new follows. A stall uses up no looks."""
        steady = 0
        for _ in range(MOST_LOOKS):
            time.sleep(LOOK_S)
            earlier, self.types = self.types, published_topics(self._node)
            steady = steady + 1 if self.types == earlier else 0
            if steady >= STEADY_LOOKS and LARGE_TYPES.intersection(self.types.values()):
                return

    def _follow(self, topic: str) -> Inlet | None:
        type_name = self.types[topic]
        if type_name == TF_MESSAGE and not importlib.util.find_spec("tf2_msgs"):
            self.problems.append(f"tf2_msgs is not installed, so {topic} is not read")
            return None
        inlet = Inlet(self._node, depth=10 if type_name in LARGE_TYPES else 200)
        inlet.follow(topic, [type_name])
        return inlet
