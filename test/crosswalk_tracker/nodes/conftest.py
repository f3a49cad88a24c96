"""Real nodes, met over DDS. Tests wait for behaviour and never time it, so a busy machine only slows them."""

import collections
import os
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from crosswalk_tracker.nodes.graph import SHARED_MEMORY_PROFILE
from perception_io.ros import diagnostics
from perception_io.ros.launching.environment import (
    PROFILE_VARIABLES,
    entered,
    private_environment,
    ros_available,
)

ROOT = Path(__file__).parents[3]
PATIENCE_S = 90


class Domain:
    """A private ROS domain, with a node of the test's own in it."""

    def __init__(self, stack):
        from rclpy.node import Node

        from perception_io.ros.process import ros_node

        ours = private_environment(SHARED_MEMORY_PROFILE)
        self.number = ours["ROS_DOMAIN_ID"]
        self.untouched = {name: value for name, value in ours.items() if name not in PROFILE_VARIABLES}
        with entered(ours):
            self.node = stack.enter_context(ros_node(Node, "test"))
        self._stack, self._heard = stack, []
        self._reports = self.listen(diagnostics.TOPIC, diagnostics.TYPE)

    def start(self, *arguments, environment=None, **options):
        """A Python process with default DDS settings."""
        command = [sys.executable, *map(str, arguments)]
        process = subprocess.Popen(command, env=self.untouched | (environment or {}), cwd=ROOT, **options)
        self._stack.enter_context(process)
        self._stack.callback(process.terminate)
        return process

    def launch(self, *arguments, **options):
        # An idle-priority thread would starve beside whatever else a test machine runs.
        patient = ["--set", "realtime.idle_segmentation=false", "--set", "tracker.max_delay_ms=2000"]
        main = "from crosswalk_tracker.cli import main; main()"
        return self.start("-c", main, "launch", "--domain", self.number, *patient, *arguments, **options)

    def listen(self, topic, type_name, reliable=False, keep=5000):
        """The messages of a topic, which grow while `until` waits."""
        from perception_io.ros.ports import Inlet

        messages = collections.deque(maxlen=keep)
        self._heard.append((Inlet(self.node, depth=keep).open(topic, type_name, reliable), messages))
        return messages

    def until(self, condition):
        deadline_s = time.monotonic() + PATIENCE_S
        while True:
            for inlet, messages in self._heard:
                messages.extend(received.native() for received in inlet.drain())
            if result := condition():
                return result
            assert time.monotonic() < deadline_s, {row: self.status(row)["message"] for row in self.rows}
            time.sleep(0.05)

    def call(self, service_type, name, **fields):
        from rclpy.executors import SingleThreadedExecutor

        client, executor = (
            self.node.create_client(service_type, name),
            SingleThreadedExecutor(context=self.node.context),
        )
        self.until(client.service_is_ready)
        executor.add_node(self.node)
        for _ in range(PATIENCE_S // 5):  # an answer is lost if the server has not yet discovered the client
            answer = client.call_async(service_type.Request(**fields))
            executor.spin_until_future_complete(answer, timeout_sec=5)
            if answer.done():
                break
        executor.remove_node(self.node)
        executor.shutdown()
        return answer.result()

    @property
    def statuses(self):
        return [status for report in self._reports for status in report.status]

    @property
    def rows(self):
        return {diagnostics.worker_of(status) for status in self.statuses}

    def status(self, row):
        """A row's latest diagnostics."""
        values = collections.defaultdict(str)
        for status in (status for status in reversed(self.statuses) if diagnostics.worker_of(status) == row):
            values.update(diagnostics.values_of(status), message=status.message, name=status.name)
            break
        return values

    def traces(self, launcher):
        """A launcher's processes, and the shared memory that they alone have created."""
        children = Path(f"/proc/{launcher.pid}/task/{launcher.pid}/children").read_text().split()
        processes = [Path("/proc", child) for child in children]
        opened = [
            Path(os.path.realpath(link)) for process in processes for link in (process / "fd").iterdir()
        ]
        locks = [path for path in opened if path.name.endswith("_el") and "_port" not in path.name]
        workspaces = {path.parent for path in opened if path.parent.name.startswith("crosswalk_")}
        assert locks and workspaces
        return [*processes, *workspaces, *locks, *(lock.with_name(lock.name[:-3]) for lock in locks)]


@contextmanager
def _domain():
    if not ros_available():
        pytest.skip("needs rclpy, of which there are wheels only for Linux on x86-64")
    with ExitStack() as stack:
        yield Domain(stack)


@pytest.fixture
def domain():
    with _domain() as made:
        yield made


@pytest.fixture(scope="module")
def shared_domain():
    with _domain() as made:
        yield made
