"""How kernels are compiled, spread over threads and given memory."""

import os
import weakref
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from math import prod
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core.imputils import RefType, iternext_impl
from numba.extending import lower_builtin, register_model
from numpy.typing import DTypeLike

from perception_io import jit

intrinsic: Any = numba.extending.intrinsic  # Its stub does not know that callers omit the first argument.

Array = np.ndarray
unsigned = np.uint64  # Numba skips its test for a negative index when the index is unsigned.
CACHE_LINE = 64
_free_buffers: dict[int, list[memoryview]] = defaultdict(list)

kernel = jit.kernel(_nrt=False)
"""These kernels allocate nothing, so they do without Numba's reference counting."""


@intrinsic
def claim(_: Any, counter: Any, amount: Any) -> Any:
    """Atomically add `amount` to `counter[0]`, and return what it held before."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = context.make_array(counter)(context, builder, arguments[0]).data
        return builder.atomic_rmw("add", address, arguments[1], "monotonic")

    return types.int64(counter, types.int64), generate


class Jobs(types.SimpleIteratorType):
    pass


_QUEUE = types.Array(types.int64, 1, "C")
register_model(Jobs)(lambda manager, jobs: manager.lookup(_QUEUE))


@intrinsic
def jobs_from(_: Any, queue: Any) -> Any:
    """Iterate over the jobs that no other thread has taken. A queue holds the next job and their number."""
    return Jobs("jobs", types.int64)(_QUEUE), lambda context, builder, signature, arguments: arguments[0]


@lower_builtin("iternext", Jobs)
@iternext_impl(RefType.UNTRACKED)
def _next_job(context: Any, builder: Any, signature: Any, arguments: Any, result: Any) -> None:
    queue = context.make_array(_QUEUE)(context, builder, arguments[0]).data
    one = context.get_constant(types.int64, 1)
    job = builder.atomic_rmw("add", queue, one, "monotonic")
    result.set_valid(builder.icmp_signed("<", job, builder.load(builder.gep(queue, [one]))))
    result.yield_(job)


class Threads:
    """Threads that sleep between kernels and never spin, so that they can run beside real-time work."""

    def __init__(self, count: int) -> None:
        self.count = count

    def run(self, function: Callable, jobs: int, *arguments: object) -> None:
        """Call `function(queue, thread, *arguments)` on each thread, which takes `jobs_from(queue)`.

        A thread that is slow to get a core simply takes fewer jobs, or none.
        """
        queue = np.array([0, jobs], np.int64)
        futures = [
            _pool(os.getpid(), self.count - 1).submit(function, queue, thread, *arguments)
            for thread in range(1, min(self.count, jobs))
        ]
        function(queue, 0, *arguments)
        for future in futures:
            if not future.cancel():
                future.result()


@cache
def _pool(process: int, threads: int) -> ThreadPoolExecutor:
    """A pool per process, because a forked child inherits none of the threads."""
    return ThreadPoolExecutor(threads, "sparse")


def empty(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """An aligned array from recycled memory: page faults on fresh memory cost more than most layers do."""
    count = prod(shape)
    size_class = max(count * np.dtype(dtype).itemsize, CACHE_LINE).bit_length()
    try:
        # Scans vary in size, so a free buffer of the next size class is preferred to a new one.
        memory = (_free_buffers[size_class] or _free_buffers[size_class + 1]).pop()
    except IndexError:
        fresh = np.empty((1 << size_class) + CACHE_LINE, np.uint8)
        memory = fresh[-fresh.ctypes.data % CACHE_LINE :].data
    flat = np.frombuffer(memory, dtype, count)
    weakref.finalize(flat, _free_buffers[len(memory).bit_length() - 1].append, memory).atexit = False
    return flat.reshape(shape)


def zeros(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    array = empty(shape, dtype)
    array.fill(0)
    return array
