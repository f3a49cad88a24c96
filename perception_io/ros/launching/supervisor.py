"""Starts, respawns and stops the processes of a graph."""

import logging
import os
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from perception_io.errors import InputError
from perception_io.ros.launching.workspace import Workspace

RESPAWN_DELAY_S = 0.5
STOP_TIMEOUT_S = 4.0
LAUNCHER_VARIABLE = "CROSSWALK_LAUNCHER_PID"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Process:
    """All that a launcher needs to know. The command takes `--ros-args` at its end."""

    name: str
    command: Sequence[str]
    environment: Mapping[str, str]
    ends_graph: bool = False
    """Whether the graph stops when this process has finished its work."""

    def child_environment(self) -> dict[str, str]:
        """For the launcher to call: it names itself, so that an orphan can tell that it is one."""
        return {**self.environment, LAUNCHER_VARIABLE: str(os.getpid())}

    def finished(self, status: int) -> bool:
        return self.ends_graph and status == 0

    def failed(self, status: int, workspace: Workspace) -> bool:
        """Whether a restart is pointless, because the process gave up before it was ever ready."""
        return status > 0 and self.name in workspace.starting()


class Supervisor:
    """A context in which the processes run. Enter and poll it from one thread: they stop when it ends."""

    def __init__(self, processes: Sequence[Process], workspace: Workspace) -> None:
        self._processes = processes
        self._workspace = workspace
        self._due_s = dict.fromkeys((process.name for process in processes), 0.0)
        self.children: dict[str, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> "Supervisor":
        return self

    def poll(self) -> bool:
        """Start what is not running. False once the graph has finished its work."""
        for process in self._processes:
            name = process.name
            if name in self._due_s:
                if time.monotonic() >= self._due_s[name]:
                    self.children[name] = subprocess.Popen(
                        process.command, env=process.child_environment(), stdin=subprocess.DEVNULL
                    )
                    del self._due_s[name]
            elif (status := self.children[name].poll()) is not None:
                if process.finished(status):
                    return False
                if process.failed(status, self._workspace):
                    raise InputError(f"{name} could not start")
                log.warning("%s ended with status %d and is being restarted", name, status)
                self._due_s[name] = time.monotonic() + RESPAWN_DELAY_S
        return True

    def __exit__(self, *_: object) -> None:
        for child in self.children.values():
            child.terminate()
        deadline_s = time.monotonic() + STOP_TIMEOUT_S
        for child in self.children.values():
            try:
                child.wait(max(deadline_s - time.monotonic(), 0))
            except subprocess.TimeoutExpired:
                child.kill()
                child.wait()
        self._workspace.close()
