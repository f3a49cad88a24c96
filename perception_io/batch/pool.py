"""Running independent jobs on this machine's cores or on a Ray cluster."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from typing import Any, NoReturn, TypeVar

from perception_io.errors import InputError
from perception_io.system import usable_cpus

Job = TypeVar("Job")
Result = TypeVar("Result")

THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")


def map_jobs(
    function: Callable[[Job], Result],
    jobs: Iterable[Job],
    workers: int,
    ray_address: str | None = None,
    if_killed: Callable[[Job], Result] | None = None,
) -> Iterator[Result]:
    """`function(job)` for each job, in order. Both must be picklable. `workers` 0 means every core.

    With `if_killed`, a job whose worker dies (out of memory, say) gets that result, and the rest go on.
    """
    jobs = list(jobs)
    workers = min(workers or len(usable_cpus()), len(jobs))
    if ray_address:
        return _on_ray(function, jobs, ray_address, if_killed or _raise_killed)
    if len(jobs) <= 1 or (workers == 1 and if_killed is None):
        return map(function, jobs)
    return _on_processes(function, jobs, workers, if_killed or _raise_killed)


def _on_processes(
    function: Callable[[Job], Result], jobs: list[Job], workers: int, if_killed: Callable[[Job], Result]
) -> Iterator[Result]:
    """Each worker has an executor of its own, because a death fails every job of its executor."""
    context = multiprocessing.get_context("spawn")  # A fork would inherit OpenMP's locked state.
    threads = max(len(usable_cpus()) // workers, 1)
    new_worker = partial(ProcessPoolExecutor, 1, context, _start_worker, (threads,))
    idle = [new_worker() for _ in range(workers)]

    def run(job: Job) -> Result:
        worker = idle.pop()
        try:
            return worker.submit(function, job).result()
        except (BrokenProcessPool, SystemExit):
            worker.shutdown()
            worker = new_worker()
            return if_killed(job)
        finally:
            idle.append(worker)

    try:
        with ThreadPoolExecutor(workers) as waiters:
            yield from waiters.map(run, jobs)
    finally:
        for worker in idle:
            worker.shutdown()


def _start_worker(threads: int) -> None:
    def exit_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    os.environ.update(_worker_environment(threads))
    threading.Thread(target=exit_with_parent, daemon=True).start()
    # As SystemExit, a signal lets a job remove its partial files, and ends an idle worker with no traceback.
    for number in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) != signal.SIG_IGN:  # A script's background job ignores Ctrl-C.
            signal.signal(number, lambda *_: sys.exit())


def _raise_killed(job: object) -> NoReturn:
    raise BrokenProcessPool("a worker was killed, perhaps for want of memory")


def _worker_environment(threads: int) -> dict[str, str]:
    """Limit a worker's threads, and turn off its progress bar, which would overwrite the parent's."""
    return {**dict.fromkeys(THREAD_LIMITS, str(threads)), "TTY_COMPATIBLE": "0"}


def _on_ray(
    function: Callable[[Job], Result], jobs: list[Job], address: str, if_killed: Callable[[Job], Result]
) -> Iterator[Result]:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray

        ray.init(address, ignore_reinit_error=True)
    except ImportError:
        raise InputError("a Ray cluster needs Ray on this machine too: pip install ray") from None
    except (ConnectionError, ValueError) as error:
        raise InputError(f"cannot use the Ray cluster at {address}: {' '.join(str(error).split())}") from None
    options = {"max_retries": 1, "runtime_env": {"env_vars": _worker_environment(1)}}
    remote: Any = ray.remote(lambda job: function(job))  # Ray takes only plain functions, not a `partial`.
    for job, future in [(job, remote.options(**options).remote(job)) for job in jobs]:
        try:
            yield ray.get(future)
        except ray.exceptions.RayTaskError as error:
            raise error.cause from error
        except ray.exceptions.RayError:
            yield if_killed(job)
