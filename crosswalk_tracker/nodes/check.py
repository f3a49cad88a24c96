"""The preflight on live topics. It only subscribes."""

import importlib.util
import time
from collections.abc import Iterator

from rclpy.node import Node

from crosswalk_tracker.nodes.graph import ANY_DRIVER_PROFILE
from crosswalk_tracker.pipeline.settings import Settings
from crosswalk_tracker.pipeline.topics import Types, input_topics
from crosswalk_tracker.preflight.checker import check_records
from crosswalk_tracker.preflight.finding import Finding, worst_first
from crosswalk_tracker.preflight.topics import check_topics, qos_findings
from perception_io.messages.topics import IMAGE_TYPES, POINT_CLOUD, TF_MESSAGE
from perception_io.ros.clock import SimulatedClock
from perception_io.ros.feeds import published_topics
from perception_io.ros.launching.environment import entered, live_environment
from perception_io.ros.ports import CLOCK, Inlet, Received, offered
from perception_io.ros.process import ros_node

LOOK_S, STEADY_LOOKS, MAX_LOOKS = 0.1, 15, 100
POLL_S = 0.005
LARGE_TYPES = {*IMAGE_TYPES, POINT_CLOUD}


def check_live(settings: Settings, seconds: float) -> list[Finding]:
    with entered(live_environment(ANY_DRIVER_PROFILE)), ros_node(Node, "crosswalk_check") as node:
        types = _discover(node)
        assigned, found = check_topics(settings, types)
        if assigned is None:
            return found
        topics, problems = input_topics(assigned, types), []
        heard = {topic: types[topic] for topic in topics}
        if not importlib.util.find_spec("tf2_msgs"):
            heard = {topic: type_name for topic, type_name in heard.items() if type_name != TF_MESSAGE}
            problems += [
                f"tf2_msgs is not installed, so {name} is not read" for name in topics if name not in heard
            ]
        clock = SimulatedClock() if settings.use_sim_time else None
        found += check_records(assigned, types, _listen(node, heard, clock, seconds))
        if clock and clock.now_ns(time.monotonic_ns()) is None:
            problems.append("use_sim_time is set, and nothing arrives on /clock")
        found += [Finding.of("warning", "ROS", problem, "install what is missing") for problem in problems]
        for topic in topics:
            found += qos_findings(topic, [(o.node, o.reliable, o.latched) for o in offered(node, topic)])
        return worst_first(found)


def _discover(node: Node) -> dict[str, str]:
    """Each topic's type, once a sensor has appeared and nothing new follows."""
    types: dict[str, str] = {}
    unchanged = 0
    for _ in range(MAX_LOOKS):  # Looks are counted and not timed, so a stalled process loses none.
        time.sleep(LOOK_S)
        earlier, types = types, published_topics(node)
        unchanged = unchanged + 1 if types == earlier else 0
        if unchanged >= STEADY_LOOKS and LARGE_TYPES.intersection(types.values()):
            break
    return types


def _listen(node: Node, types: Types, clock: SimulatedClock | None, seconds: float) -> Iterator[Received]:
    """What the workers would receive within `seconds`, with arrival times on the ROS clock."""
    inlets = {topic: Inlet(node, depth=10 if types[topic] in LARGE_TYPES else 200) for topic in types}
    for topic, inlet in inlets.items():
        inlet.follow(topic, [types[topic]])
    ticks = Inlet(node, depth=1)
    if clock:
        ticks.open(*CLOCK)
    end_s = time.monotonic() + seconds
    while time.monotonic() < end_s:
        time.sleep(POLL_S)
        if clock:
            clock.follow(ticks.take())
        steady_ns = time.monotonic_ns()
        now_ns, rate = (clock.now_ns(steady_ns), clock.rate) if clock else (time.time_ns(), 1)
        if now_ns is not None:
            for received in (received for inlet in inlets.values() for received in inlet.drain()):
                yield received._replace(arrival_ns=now_ns + round((received.arrival_ns - steady_ns) * rate))
