"""Asks Linux for CPUs and priority. Each request returns what took effect, in words."""

import contextlib
import ctypes
import gc
import os
import platform
import signal
import struct
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from perception_io.system import usable_cpus

_libc = ctypes.CDLL(None)

_PR_SET_PDEATHSIG, _PR_SET_TIMERSLACK = 1, 29
_SCHED_SETATTR = {"x86_64": 314, "aarch64": 274}  # glibc has no wrapper before 2.41


def threads() -> set[int]:
    """Ids of this process's threads, the middleware's included."""
    return {int(task.name) for task in Path("/proc/self/task").iterdir()}


def pin(cpu: int | None, thread_ids: Iterable[int] = (0,)) -> str:
    """Bind threads, by default the calling one, to `cpu`."""
    if cpu is None:
        return "not asked for"
    if cpu not in usable_cpus():
        return f"no: this machine has no CPU {cpu}"
    for thread in thread_ids:
        os.sched_setaffinity(thread, {cpu})
    return f"CPU {cpu}"


def run_first(priority: int) -> str:
    """Let the calling thread run the moment it wakes."""
    _libc.prctl(_PR_SET_TIMERSLACK, ctypes.c_ulong(1))
    refusal = ""
    if priority:
        try:
            # The other threads take locks that the caller needs, so ordinary work must not preempt them.
            for thread in threads():
                os.sched_setscheduler(thread, os.SCHED_FIFO, os.sched_param(max(priority - 1, 1)))
            os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(priority))
            return f"SCHED_FIFO {priority}"
        except PermissionError:
            refusal = f": SCHED_FIFO was refused; raise `ulimit -r` to {priority}"
    _set_time_slice(0.5)
    return f"ordinary{refusal}"


def _set_time_slice(slice_ms: float) -> None:
    """From Linux 6.12, a waking thread preempts one with a longer slice. This needs no privilege."""
    if number := _SCHED_SETATTR.get(platform.machine()):
        nice = os.getpriority(os.PRIO_PROCESS, 0)
        attributes = struct.pack("IIQiIQQQ", 48, os.SCHED_OTHER, 0, nice, 0, round(slice_ms * 1e6), 0, 0)
        _libc.syscall(number, 0, attributes, 0)


class PreemptionPoints:
    """Brief pauses in the main thread's long computations, at which waiting threads get the CPU.

    A thread that is queued behind a running one can wait for the scheduler's tick, up to 4 ms, even while
    another CPU is idle. A sleep of some microseconds makes Linux choose again at once.
    """

    def __init__(self) -> None:
        self._crowded = False

    def enable(self) -> None:
        _libc.prctl(_PR_SET_TIMERSLACK, ctypes.c_ulong(1))
        _set_time_slice(5)
        # The handler is usleep itself, which sleeps for the signal's number of microseconds. One in
        # Python would have to wait for a compiled kernel to return.
        _libc.signal(signal.SIGALRM, _libc.usleep)

    @contextlib.contextmanager
    def at(self, first_ns: int, every_ns: int) -> Iterator[None]:
        """Pause at these times in the block, unless CPUs are so crowded that a pause costs a time slice."""
        start_ns, used_ns = time.monotonic_ns(), time.thread_time_ns()
        if not self._crowded:
            signal.setitimer(signal.ITIMER_REAL, max(first_ns, 1000) / 1e9, every_ns / 1e9)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            used_ns = time.thread_time_ns() - used_ns
            if used_ns > 1_000_000:  # a shorter block is seldom preempted, however crowded it is
                self._crowded = time.monotonic_ns() - start_ns > 2.5 * used_ns


def run_last(thread_ids: Iterable[int]) -> str:
    """Give threads only the CPU time that nothing else wants."""
    for thread in thread_ids:
        os.sched_setscheduler(thread, os.SCHED_IDLE, os.sched_param(0))
    return "SCHED_IDLE"


def collect_garbage_by_hand() -> None:
    """End automatic collection. `gc.collect()` then visits only what is created from now on."""
    gc.disable()
    gc.freeze()


def stop_with_parent() -> None:
    """Have SIGTERM sent to this process when its launcher dies, however it dies."""
    _libc.prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGTERM))
