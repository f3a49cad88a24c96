"""How workers share frames and pass work on. Both use files in the workspace, never the network."""

import contextlib
import fcntl
import os
import pickle
import select
import struct
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_CLAIM = struct.Struct("qqq")  # when it was published, its sequence number, when it was claimed
_LABEL = struct.Struct("qq")  # bytes held, pieces put since the last was taken

CLOCK_STEP_NS = 1_000_000_000  # no claim for this long while frames arrive: the publisher's clock went back


class FrameClaims:
    """Gives each frame of one sensor to exactly one of the workers that all receive it.

    A frame is known by the middleware's time of publication. Unlike the header's stamp, that goes on
    rising when a bag loops or a driver stamps everything with zero.
    """

    def __init__(self, path: Path) -> None:
        self._file = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        self.dropped = 0
        """Frames that no worker took, counted by whichever claims the next. Humble does not number them."""

    def locked(self) -> contextlib.AbstractContextManager[None]:
        """Keeps other workers waiting, up to the end of the caller's next claim."""
        return _locked(self._file)

    def claim(self, published_ns: int, sequence: int = 0) -> bool:
        """Whether this frame is now the caller's."""
        now_ns = time.monotonic_ns()
        with _locked(self._file):
            record = os.pread(self._file, _CLAIM.size, 0)
            if record:
                last_published_ns, last_sequence, claimed_ns = _CLAIM.unpack(record)
                older = published_ns < last_published_ns and now_ns - claimed_ns < CLOCK_STEP_NS
                if older or published_ns == last_published_ns:
                    return False
                self.dropped += max(sequence - last_sequence - 1, 0)
            os.pwrite(self._file, _CLAIM.pack(published_ns, sequence, now_ns), 0)
        return True


class Mailbox:
    """Holds the newest piece of work for whichever process takes it first."""

    def __init__(self, path: Path) -> None:
        self._file = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        bell = path.with_name(f"{path.name}.bell")
        with contextlib.suppress(FileExistsError):
            os.mkfifo(bell, 0o600)
        self._bell = os.open(bell, os.O_RDWR | os.O_NONBLOCK)
        self.dropped = 0
        """Pieces that were replaced before anyone took them, counted by whichever takes the next."""

    def put(self, work: Any) -> None:
        data = pickle.dumps(work, pickle.HIGHEST_PROTOCOL)
        with _locked(self._file):
            _, count = self._label()
            # The label goes on last, so a writer killed half way leaves an empty box.
            os.pwrite(self._file, _LABEL.pack(0, count) + data, 0)
            os.pwrite(self._file, _LABEL.pack(len(data), count + 1), 0)
        with contextlib.suppress(BlockingIOError):
            os.write(self._bell, b"!")

    def take(self) -> Any:
        """Remove and return the waiting work, or None."""
        with contextlib.suppress(BlockingIOError):
            os.read(self._bell, 1 << 16)
        with _locked(self._file):
            length, count = self._label()
            data = os.pread(self._file, length, _LABEL.size)
            os.pwrite(self._file, _LABEL.pack(0, 0), 0)
        self.dropped += max(count - 1, 0)
        return pickle.loads(data) if data else None

    def wait(self, timeout_s: float) -> None:
        select.select([self._bell], [], [], timeout_s)

    def _label(self) -> tuple[int, ...]:
        return _LABEL.unpack(os.pread(self._file, _LABEL.size, 0) or bytes(_LABEL.size))


@contextlib.contextmanager
def _locked(file: int) -> Iterator[None]:
    fcntl.flock(file, fcntl.LOCK_EX)
    try:
        yield
    finally:
        fcntl.flock(file, fcntl.LOCK_UN)
