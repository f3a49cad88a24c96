"""The life of a ROS process: from `rclpy.init` to leaving nothing behind."""

import contextlib
import os
import signal
import threading
from collections.abc import Iterator

import rclpy
from rclpy.signals import SignalHandlerOptions

from perception_io.ros import realtime
from perception_io.ros.workspace import Workspace


@contextlib.contextmanager
def ros_context(arguments: list[str] | None = None) -> Iterator[rclpy.Context]:
    """A context of one's own, which leaves signals to the caller."""
    realtime.keep_large_buffers()
    context = rclpy.Context()
    rclpy.init(args=arguments or [], context=context, signal_handler_options=SignalHandlerOptions.NO)
    try:
        yield context
    finally:
        context.try_shutdown()


@contextlib.contextmanager
def launched(workspace: Workspace) -> Iterator[threading.Event]:
    """For a launcher's child: yields the event that Ctrl-C, SIGTERM or the launcher's death sets."""
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: stop.set())
    launcher = os.getppid()
    realtime.stop_with_parent()
    workspace.sweep_shared_memory()  # a restart's predecessor was probably killed
    try:
        yield stop
    finally:
        if os.getppid() != launcher:
            workspace.close()
