"""Plays a bag's sensors, odometry and static transforms, with a clock, once the workers are ready."""

import importlib.util
import json
import time
from collections import Counter
from pathlib import Path

from rclpy.node import Node

from crosswalk_tracker.nodes.graph import PLAYBACK_FILE, PLAYER, Playback
from crosswalk_tracker.pipeline.retiming import timed_records
from crosswalk_tracker.pipeline.settings import Settings
from crosswalk_tracker.pipeline.topics import input_topics
from perception_io.errors import InputError
from perception_io.messages.conversion import stamp
from perception_io.messages.topics import CAMERA_INFO, MOTION_TYPES, TF_MESSAGE, TF_STATIC
from perception_io.recordings.bags import Bag
from perception_io.recordings.source import Record
from perception_io.ros.launching.stop import Stop
from perception_io.ros.launching.workspace import Workspace
from perception_io.ros.ports import CLOCK, Outlet

CLOCK_PERIOD_NS = 20_000_000
MAX_LAG_NS = 50_000_000  # further behind, the player holds the clock back rather than send stale data
LONGEST_GAP_NS = 10_000_000_000  # a longer silence is skipped; it may last years
TAIL_NS = 300_000_000  # for the last frame's results to come out
MATCH_TIMEOUT_NS = 10_000_000_000
MATCH_LAG_NS = 200_000_000  # a subscription learns of a match a little after its publisher


class Player:
    def __init__(self, node: Node, workspace: Workspace, settings: Settings, stop: Stop) -> None:
        self._node = node
        self._workspace, self._settings, self._stop = workspace, settings, stop
        given = json.loads((workspace.path / PLAYBACK_FILE).read_text())
        self._playback = Playback(**given | {"bag": Path(given["bag"])})
        self._clock = Outlet(self._node, *CLOCK)
        self._anchor_ns = self._anchor_bag_ns = self._next_tick_ns = 0
        self._complained = False

    def run(self) -> None:
        with Bag(self._playback.bag) as bag:
            topics = {topic: bag.types[topic] for topic in input_topics(self._settings, bag.types)}
            if not importlib.util.find_spec("tf2_msgs"):  # only viewers need them
                topics = {topic: kind for topic, kind in topics.items() if kind != TF_MESSAGE}
            self._publishers = {topic: _outlet(self._node, topic, kind) for topic, kind in topics.items()}
            # The first image must not find its calibration still on the way.
            for topic in (topic for topic, kind in topics.items() if kind == CAMERA_INFO):
                for record in bag.messages([topic]):
                    self._publish(record)
                    break
            first = next(timed_records(bag, self._settings, self._node.get_logger().warning), None)
            start_ns = first.arrival_ns if first else bag.start_ns
            self._wait_for_workers(start_ns)
            self._play(bag, start_ns)
            for problem in bag.problems:
                self._node.get_logger().warning(problem)
            while self._playback.loop and not self._stop.requested:
                self._play(bag, start_ns)

    def _wait_for_workers(self, start_ns: int) -> None:
        """Hold the clock until every worker has warmed up and subscribed."""
        deadline_ns = time.monotonic_ns() + MATCH_TIMEOUT_NS
        readers = _readers(self._settings)
        while time.monotonic_ns() < deadline_ns and not self._stop.requested:
            time.sleep(0.05)
            self._clock.publish({"clock": stamp(start_ns)})
            if self._workspace.starting() - {PLAYER}:
                deadline_ns = time.monotonic_ns() + MATCH_TIMEOUT_NS
            elif all(p.subscribers >= readers[topic] for topic, p in self._publishers.items()):
                break
        self._stop.sleep_until(time.monotonic_ns() + MATCH_LAG_NS)
        if not self._stop.requested:
            self._workspace.mark_ready(PLAYER)
            self._node.get_logger().info("playing")

    def _play(self, bag: Bag, start_ns: int) -> None:
        """Play the bag once."""
        self._anchor(start_ns)
        last_ns = start_ns
        for record in timed_records(bag, self._settings, note=lambda _: None):
            if record.arrival_ns - last_ns > LONGEST_GAP_NS:
                self._run_clock_to(last_ns + LONGEST_GAP_NS)
                self._anchor(record.arrival_ns)
            last_ns = max(last_ns, record.arrival_ns)
            self._run_clock_to(last_ns)
            if self._stop.requested:
                return
            if record.topic in self._publishers:
                self._publish(record)
        self._run_clock_to(last_ns + round(TAIL_NS * self._playback.rate))

    def _anchor(self, bag_ns: int) -> None:
        """Make it `bag_ns` now."""
        self._anchor_ns, self._anchor_bag_ns, self._next_tick_ns = time.monotonic_ns(), bag_ns, 0

    def _run_clock_to(self, bag_ns: int) -> None:
        rate = self._playback.rate
        while not self._stop.requested:
            now_ns = time.monotonic_ns()
            due_ns = self._anchor_ns + round((bag_ns - self._anchor_bag_ns) / rate)
            self._anchor_ns += max(now_ns - due_ns - round(MAX_LAG_NS / rate), 0)
            if now_ns >= self._next_tick_ns:
                played_ns = round((now_ns - self._anchor_ns) * rate)
                self._clock.publish({"clock": stamp(self._anchor_bag_ns + played_ns)})
                self._next_tick_ns = now_ns + CLOCK_PERIOD_NS
            if now_ns >= due_ns:
                return
            self._stop.sleep_until(min(due_ns, self._next_tick_ns))

    def _publish(self, record: Record) -> None:
        try:
            self._publishers[record.topic].publish_cdr(record.cdr)
        except InputError as error:
            if not self._complained:
                self._node.get_logger().warning(f"{record.topic}: {error}; such messages are left out")
            self._complained = True


def _outlet(node: Node, topic: str, type_name: str) -> Outlet:
    if topic.endswith(TF_STATIC):
        return Outlet(node, topic, type_name, depth=100, latched=True)
    depth = 50 if type_name in MOTION_TYPES else 2
    return Outlet(node, topic, type_name, depth, latched=type_name == CAMERA_INFO)


def _readers(settings: Settings) -> Counter[str]:
    """How many workers subscribe to each topic."""
    readers: Counter[str] = Counter()
    for row in settings.schedule.values():
        if row.first_stage == 0:
            sensor = settings.sensor(row.sensor)
            readers.update([sensor.topic, sensor.info_topic])
            readers[settings.odometry_topic] += row.task != "segmentation"
    return readers
