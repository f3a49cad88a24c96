"""A worker as a lifecycle node: the executor answers services, and the main thread runs the slots."""

import gc
import os
import sys
import threading
import time
from abc import ABC, abstractmethod
from typing import Any, Protocol

import rclpy
from rclpy.executors import MultiThreadedExecutor
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn

from perception_io.messages.conversion import header
from perception_io.messages.headers import NS_PER_S
from perception_io.ros import diagnostics, realtime
from perception_io.ros.launching.stop import LONGEST_SLEEP_S, Stop
from perception_io.ros.launching.workspace import Workspace
from perception_io.ros.ports import Outlet

CONNECT_NS = 250_000_000
IDLE_STEP_S = 0.01  # a worker without slots reads odometry this often, so that no backlog delays a frame
SWITCH_INTERVAL_S = 0.0002  # how long a service call may keep the interpreter from a slot; by default 5 ms


class Slots(Protocol):
    """When and where a worker runs. A period of 0 means whenever data arrives."""

    @property
    def cpu(self) -> int | None: ...
    @property
    def period_ns(self) -> int: ...
    def next_slot_ns(self, now_ns: int) -> int: ...


class Job(ABC):
    """What a worker does. All of it is called from one thread, so none of it needs a lock."""

    lead_ns = 0
    """How long before each slot `get_ready` is called; 0 for never."""

    @abstractmethod
    def warm_up(self) -> None:
        """Do whatever would make the first step slow."""

    @abstractmethod
    def request_cpu(self, cpu: int | None) -> dict[str, str]:
        """Ask for a CPU and a priority, and say what was granted."""

    @abstractmethod
    def connect(self) -> None:
        """Follow changes in the ROS graph. Called a few times a second."""

    @abstractmethod
    def step(self) -> bool:
        """Run once. False if there was nothing to do."""

    @abstractmethod
    def report(self) -> tuple[int, list[str], dict[str, object]]:
        """The diagnostic level, what is wrong, and figures."""

    def get_ready(self, slot_ns: int) -> None:  # noqa: B027 - most jobs need no lead
        """Gather the next step's inputs, and return by `slot_ns`."""

    def wait(self, timeout_s: float) -> None:
        """Sleep until there may be something to do."""
        time.sleep(timeout_s)

    def now_ns(self) -> int:
        """The time to stamp diagnostics with."""
        return time.time_ns()


class WorkerNode(LifecycleNode):
    """Warms its job up, activates itself, and steps the job while it is active."""

    def __init__(self, name: str, context: rclpy.Context, workspace: Workspace) -> None:
        super().__init__(name, context=context, automatically_declare_parameters_from_overrides=True)
        self.workspace = workspace
        self._active = False
        self._problems: list[str] = []
        self._logged: set[str] = set()
        self._diagnostics = Outlet(self, diagnostics.TOPIC, diagnostics.TYPE, depth=10)
        # rclpy would wake the executor for every /clock message; a job that needs the clock reads it itself.
        for subscription in list(self.subscriptions):
            self.destroy_subscription(subscription)

    def on_activate(self, state: Any) -> TransitionCallbackReturn:
        self._active = True
        return super().on_activate(state)

    def on_deactivate(self, state: Any) -> TransitionCallbackReturn:
        self._active = False
        return super().on_deactivate(state)

    def on_shutdown(self, state: Any) -> TransitionCallbackReturn:
        self._active = False
        return super().on_shutdown(state)

    def run(self, job: Job, slots: Slots, stop: Stop) -> None:
        """Run until a stop is requested."""
        with self.workspace.exclusive(type(job).__name__):  # one worker compiles, the others load its cache
            job.warm_up()
        self.trigger_configure()
        executor = MultiThreadedExecutor(2, context=self.context)
        executor.add_node(self)
        spinner = threading.Thread(target=executor.spin, daemon=True)
        spinner.start()
        try:
            sys.setswitchinterval(SWITCH_INTERVAL_S)
            realtime.collect_garbage_by_hand()
            job.connect()
            granted = job.request_cpu(slots.cpu)
            self.get_logger().info(f"ready; pinned: {granted['pinned']}; priority: {granted['priority']}")
            self.trigger_activate()
            self.workspace.mark_ready(self.get_name())
            self._loop(job, slots, stop, granted)
        finally:
            executor.shutdown()
            spinner.join()
            gc.unfreeze()  # the last collection, at exit, is what tells DDS peers that this node has left

    def _loop(self, job: Job, slots: Slots, stop: Stop, granted: dict[str, str]) -> None:
        slot_ns = connected_ns = reported_ns = time.monotonic_ns()
        timing = diagnostics.Timing(slot_ns)
        while not stop.requested:
            if slots.period_ns:
                # Deadlines are absolute, so lateness never adds up, and an overrun skips slots.
                last_ns, slot_ns = slot_ns, slots.next_slot_ns(max(time.monotonic_ns(), slot_ns + 1))
                if self._active and job.lead_ns:
                    stop.sleep_until(slot_ns - job.lead_ns)
                    job.get_ready(slot_ns)
                stop.sleep_until(slot_ns)
                timing.add_slot(time.monotonic_ns() - slot_ns, (slot_ns - last_ns - 1) // slots.period_ns)
            elif self._active:
                job.wait(IDLE_STEP_S)
            else:
                time.sleep(LONGEST_SLEEP_S)
            start_ns = time.monotonic_ns()
            if self._active and job.step():
                timing.add_run(start_ns, time.monotonic_ns())

            # Housekeeping follows a step, when the next slot is farthest away, and does one thing at a time.
            if start_ns - reported_ns >= NS_PER_S:
                reported_ns = start_ns
                self._report(job, timing.report(start_ns, slots.period_ns) | granted)
                gc.collect()
            elif start_ns - connected_ns >= CONNECT_NS:
                connected_ns = start_ns
                job.connect()

    def _report(self, job: Job, values: dict[str, object]) -> None:
        level, problems, figures = job.report() if self._active else (diagnostics.WARN, ["not active"], {})
        self._log(problems)
        name = f"{self.get_namespace().rstrip('/')}/{self.get_name()}"
        status = diagnostics.status(name, level, problems, {"pid": os.getpid(), **figures, **values})
        self._diagnostics.publish({"header": header(job.now_ns(), ""), "status": [status]})

    def _log(self, problems: list[str]) -> None:
        """Log what has lasted two reports, once. Silence is expected at the start."""
        self._logged.intersection_update(problems)
        unlogged = [
            problem for problem in problems if problem in self._problems and problem not in self._logged
        ]
        self._problems = [] if problems and self.workspace.starting() else problems
        if unlogged:
            self._logged.update(unlogged)
            self.get_logger().warning("; ".join(unlogged))
