"""Running independent jobs on this machine's cores or on a Ray cluster."""

import multiprocessing
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import TypeVar

from perception_io.errors import InputError

Job = TypeVar("Job")
Result = TypeVar("Result")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_jobs(
    function: Callable[[Job], Result], jobs: Iterable[Job], workers: int, ray_address: str | None = None
) -> Iterator[Result]:
    """`function(job)` for each job, in order. Both must be picklable. `workers` 0 means every core."""
    jobs = list(jobs)
    workers = min(workers or usable_cores(), len(jobs))
    if ray_address:
        try:
            import ray
        except ImportError:
            raise InputError("a Ray cluster needs Ray here too: pip install ray") from None
        ray.init(ray_address, ignore_reinit_error=True)
        remote = ray.remote(lambda job: function(job))
        yield from map(ray.get, [remote.remote(job) for job in jobs])
    elif workers <= 1:
        yield from map(function, jobs)
    else:
        with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
            yield from pool.map(function, jobs)
