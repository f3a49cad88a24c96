"""The private folder through which the processes of one graph cooperate."""

import contextlib
import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

SHARED_MEMORY = Path("/dev/shm")
DDS_LOCK_SUFFIXES = ("_el", "_sl")  # Fast DDS holds a lock on such a file beside each segment and port


class Workspace:
    """A folder in memory that only its owner can enter. No state in it needs a handshake after a restart."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @classmethod
    def create(cls, processes: Iterable[str]) -> "Workspace":
        path = Path(tempfile.mkdtemp(prefix="crosswalk_", dir=SHARED_MEMORY))
        for process in processes:
            (path / f"{process}.starting").touch()
        return cls(path)

    def mark_ready(self, process: str) -> None:
        (self.path / f"{process}.starting").unlink(missing_ok=True)

    def starting(self) -> set[str]:
        """The processes that have not yet been ready."""
        return {mark.stem for mark in self.path.glob("*.starting")}

    @contextlib.contextmanager
    def exclusive(self, name: str) -> Iterator[None]:
        """Hold a lock that the kernel releases if this process dies."""
        with (self.path / f"{name}.lock").open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield

    def note_shared_memory(self) -> None:
        """Record this process's DDS segments, which would outlive it if it were killed."""
        held = (Path(os.path.realpath(link)) for link in Path("/proc/self/fd").iterdir())
        locks = [p.name for p in held if p.parent == SHARED_MEMORY and p.name.endswith(DDS_LOCK_SUFFIXES)]
        (self.path / f"{os.getpid()}.segments").write_text("\n".join(locks))

    def sweep_shared_memory(self) -> None:
        """Remove the recorded segments whose owners are dead, and no others."""
        for record in self.path.glob("*.segments"):
            for name in record.read_text().split():
                _remove_if_abandoned(SHARED_MEMORY / name)

    def close(self) -> None:
        with contextlib.suppress(FileNotFoundError):  # orphaned nodes all close it at once
            self.sweep_shared_memory()
        shutil.rmtree(self.path, ignore_errors=True)


def _remove_if_abandoned(lock: Path) -> None:
    with contextlib.suppress(BlockingIOError, PermissionError), contextlib.ExitStack() as stack:
        with contextlib.suppress(FileNotFoundError):  # a peer's last message recreates a port, with no lock
            fcntl.flock(stack.enter_context(lock.open()), fcntl.LOCK_EX | fcntl.LOCK_NB)
        segment = lock.name.rpartition("_")[0]
        for name in (segment, f"sem.{segment}_mutex", lock.name):
            (SHARED_MEMORY / name).unlink(missing_ok=True)
