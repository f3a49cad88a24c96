"""The life of a ROS process: from `rclpy.init` to leaving nothing behind."""

import contextlib
import os
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import rclpy
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from perception_io.ros import realtime
from perception_io.ros.launching.supervisor import LAUNCHER_VARIABLE
from perception_io.ros.launching.workspace import Workspace
from perception_io.system import keep_large_buffers

N = TypeVar("N", bound=Node)

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
LONGEST_SLEEP_S = 0.05  # how long a signal may wait for a sleeping process


@contextlib.contextmanager
def ros_node(make: Callable[..., N], name: str, arguments: Sequence[str] = ()) -> Iterator[N]:
    """A node in a context of its own, which leaves signals to the caller."""
    keep_large_buffers()
    context = rclpy.Context()
    rclpy.init(args=list(arguments), context=context, signal_handler_options=SignalHandlerOptions.NO)
    try:
        node = make(name, context=context)
        try:
            yield node
        finally:
            node.destroy_node()
    finally:
        context.try_shutdown()


class Stop:
    """A flag for signal handlers. An Event would deadlock when a signal interrupts the holder of its lock."""

    def __init__(self) -> None:
        self.requested = False

    def sleep_until(self, deadline_ns: int) -> None:
        """Sleep until a time on the monotonic clock, or until a stop is requested."""
        while (remaining_ns := deadline_ns - time.monotonic_ns()) > 0 and not self.requested:
            time.sleep(min(remaining_ns / 1e9, LONGEST_SLEEP_S))


@contextlib.contextmanager
def launched(workspace: Workspace) -> Iterator[Stop]:
    """For a launcher's child: Ctrl-C, SIGTERM and the launcher's death each request a stop."""
    stop, launcher = Stop(), int(os.environ[LAUNCHER_VARIABLE])
    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: setattr(stop, "requested", True))
    realtime.stop_with_parent()
    if os.getppid() != launcher:  # it died while this process was importing
        stop.requested = True
    workspace.sweep_shared_memory()  # a restart's predecessor was probably killed
    try:
        yield stop
    finally:
        # Python drops its handlers as it exits, and a late signal would then cut DDS's clean-up short.
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        if os.getppid() != launcher:
            workspace.close()
