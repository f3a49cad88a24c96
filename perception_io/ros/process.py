"""The life of a ROS process: from `rclpy.init` to leaving nothing behind."""

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import rclpy
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from perception_io.ros import realtime
from perception_io.ros.launching.stop import Stop
from perception_io.ros.launching.supervisor import LAUNCHER_VARIABLE
from perception_io.ros.launching.workspace import Workspace
from perception_io.system import keep_large_buffers

N = TypeVar("N", bound=Node)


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


@contextlib.contextmanager
def launched(workspace: Workspace) -> Iterator[Stop]:
    """For a launcher's child: Ctrl-C, SIGTERM and the launcher's death each request a stop."""
    stop, launcher = Stop(), int(os.environ[LAUNCHER_VARIABLE])
    realtime.stop_with_parent()
    if os.getppid() != launcher:  # it died while this process was importing
        stop.requested = True
    workspace.sweep_shared_memory()  # a restart's predecessor was probably killed
    try:
        yield stop
    finally:
        stop.ignore_signals()
        if os.getppid() != launcher:
            workspace.close()
