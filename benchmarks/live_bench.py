"""Runs a graph among its peers for `live.py`, and records what it publishes."""

import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
from rclpy.node import Node

from crosswalk_tracker.nodes.graph import SHARED_MEMORY_PROFILE, Playback, replay_graph, vehicle_graph
from crosswalk_tracker.pipeline.outputs import topics
from crosswalk_tracker.pipeline.outputs.detections import decode_detections
from perception_io.clouds import cloud_records
from perception_io.messages.headers import stamp_ns
from perception_io.ros import diagnostics
from perception_io.ros.launching.environment import PROFILE_VARIABLES, entered, private_environment
from perception_io.ros.launching.supervisor import Supervisor
from perception_io.ros.ports import Inlet
from perception_io.ros.process import ros_node

PEERS = Path(__file__).with_name("live_peers.py")


class Bench:
    def __init__(self, stack, settings, profile, bag):
        ours = private_environment(SHARED_MEMORY_PROFILE)
        self._untouched = {name: value for name, value in ours.items() if name not in PROFILE_VARIABLES}
        self._exported = ours if profile == "everywhere" else self._untouched
        self._driver_environment = self._untouched if profile == "nowhere" else ours
        with entered(self._exported):
            domain = int(ours["ROS_DOMAIN_ID"])
            self.graph = replay_graph(settings, Playback(bag), domain) if bag else vehicle_graph(settings)
        self.supervisor = stack.enter_context(Supervisor(self.graph.processes, self.graph.workspace))
        self.running, self._stack, self._peers = self.supervisor.poll(), stack, {}
        stack.enter_context(entered(ours))
        node = stack.enter_context(ros_node(Node, "bench"))
        self._tracks = Inlet(node, 1000).open(*topics.TRACKS)
        self._distances = Inlet(node, 1000).open(*topics.DISTANCE)
        self._detections = Inlet(node, 1000).open(*topics.DETECTIONS)
        self._reports = Inlet(node, 100).open(diagnostics.TOPIC, diagnostics.TYPE)
        self.status = {}
        """The latest diagnostic values of each row."""
        self.begin()

    def start(self, role, *arguments):
        environment = self._driver_environment if role == "driver" else self._untouched
        command = [sys.executable, PEERS, role, *arguments]
        self._peers[role] = subprocess.Popen(command, env=environment, stdout=subprocess.PIPE)
        self._stack.callback(self.stop, role)

    def stop(self, role):
        """End a peer, and return what it printed."""
        if peer := self._peers.pop(role, None):
            peer.terminate()
            return json.loads(peer.communicate()[0] or "null")
        return None

    def begin(self):
        """Forget what has been recorded."""
        self._ticks, self._arrivals, self._frames, self.began_ns = [], [], [], time.time_ns()

    def run(self, seconds, until=lambda: False):
        """Record for this long, or until the condition holds. Returns the time taken."""
        start_s = time.monotonic()
        while self.running and time.monotonic() - start_s < seconds and not until():
            time.sleep(0.1)
            self.running = self.supervisor.poll()
            # Taking messages is put off where possible, so that the measurement adds little load.
            self._ticks += self._tracks.drain()
            self._arrivals += self._distances.drain()
            self._frames += self._detections.drain()
            for status in (status for got in self._reports.drain() for status in got.message().status):
                self.status[diagnostics.worker_of(status)] = diagnostics.values_of(status)
        self.ended_ns = time.time_ns()
        return time.monotonic() - start_s

    def settle(self):
        """Wait until every row is ready and frames flow."""
        self.run(60, lambda: not self.graph.workspace.starting())
        if self.run(8, lambda: len(self._frames) > 10) >= 8:
            sys.exit("no frames are processed")
        self.run(1.5)
        self.begin()

    def frames(self, sensor):
        """The stamp of each processed frame."""
        sensors = self.graph.settings.tracked_sensors()
        seen = (decode_detections(got.message(), sensors) for got in self._frames)
        return np.array([observation.stamp_ns for observation in seen if observation.sensor == sensor])

    def lateness_ms(self):
        """Of each tick's stamp, against the first slot after the tick before, so a skipped slot counts."""
        epoch_ns = time.time_ns() - time.monotonic_ns()
        starts_ns = [stamp_ns(got.message().header) - epoch_ns for got in self._ticks]
        row = self.graph.settings.tracker_row
        return np.array([b - row.next_slot_ns(a + 1) for a, b in zip(starts_ns, starts_ns[1:])]) / 1e6  # noqa: B905, RUF007

    def latency_ms(self):
        """From each image's publication to the arrival of the first distance whose track has seen it."""
        epoch_ns, used_ns, arrival_ns = time.time_ns() - time.monotonic_ns(), [], []
        arrivals_ns = {stamp_ns(got.native().header): got.arrival_ns + epoch_ns for got in self._arrivals}
        for message in (got.message() for got in self._ticks):
            tracks, tick_ns = cloud_records(message), stamp_ns(message.header)
            if tracks.size and tick_ns in arrivals_ns:
                used_ns.append(tick_ns - int(float(tracks["age_ms"].min()) * 1e6))
                arrival_ns.append(arrivals_ns[tick_ns])
        images_ns = self.frames("camera")
        first = np.searchsorted(np.maximum.accumulate(used_ns), images_ns - 10_000)
        inside = (first > 0) & (first < len(used_ns))
        return (np.array(arrival_ns)[first[inside]] - images_ns[inside]) / 1e6

    def within(self, samples):
        """The (time, value) pairs of a peer that fall in the recording, as two arrays."""
        kept = [sample for sample in samples if self.began_ns <= sample[0] <= self.ended_ns]
        return np.array([at_ns for at_ns, _ in kept]), np.array([value for _, value in kept])


@contextmanager
def bench(settings, profile="everywhere", bag=None):
    """`profile` says who has our DDS profile exported: "everywhere", "driver" or "nowhere"."""
    with ExitStack() as stack:
        yield Bench(stack, settings, profile, bag)


def resident_mb(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6
