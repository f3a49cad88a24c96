import os
import signal
from concurrent.futures.process import BrokenProcessPool

import pytest

from perception_io.batch.pool import map_jobs
from perception_io.system import usable_cpus


def test_each_worker_gets_its_share_of_the_cores(capfd):
    share = str(max(len(usable_cpus()) // 2, 1))
    assert list(map_jobs(os.getenv, ["NUMBA_NUM_THREADS", "OMP_NUM_THREADS"], 2)) == [share, share]
    assert not capfd.readouterr().err


def test_results_come_in_order_and_an_error_reaches_the_caller():
    results = map_jobs(int, ["3", "1", "x"], 2)
    assert [next(results), next(results)] == [3, 1]
    with pytest.raises(ValueError, match="'x'"):
        next(results)


def test_a_killed_worker_costs_only_its_own_job():
    jobs = [signal.SIGCHLD, signal.SIGKILL, signal.SIGCHLD, signal.SIGCHLD]  # The harmless one is ignored.
    assert list(map_jobs(signal.raise_signal, jobs, 2, if_killed=int)) == [None, 9, None, None]


def test_a_terminated_worker_costs_only_its_own_job():
    jobs = [signal.SIGTERM, signal.SIGCHLD, signal.SIGCHLD]
    assert list(map_jobs(signal.raise_signal, jobs, 2, if_killed=int)) == [15, None, None]


def test_a_killed_worker_is_an_error_where_no_result_stands_in():
    with pytest.raises(BrokenProcessPool):
        list(map_jobs(signal.raise_signal, [signal.SIGTERM, signal.SIGCHLD], 2))
