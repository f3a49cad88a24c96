"""A fleet in a process group of its own, whose workers and parent get real signals."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

FLEET = """
import os, sys, time
from pathlib import Path
from perception_io.batch.fleet import run_fleet

def process(source, folder):
    folder.mkdir()
    if source.stat().st_size:
        source.with_suffix(".pid").write_text(str(os.getpid()))
        time.sleep(120)
    return {}

if __name__ == "__main__":
    here = Path(sys.argv[0]).parent
    for outcome in run_fleet(process, sorted(here.glob("*.bag")), here / "out", "", workers=2):
        print(outcome.error or "done")
"""


def wait_until(condition):
    deadline_s = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline_s
        time.sleep(0.05)
    return result


def is_running(group):
    for file in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            state, _, its_group = file.read_text().rpartition(")")[2].split()[:3]
            if int(its_group) == group and state != "Z":
                return True
    return False


@pytest.fixture
def fleet(tmp_path):
    """The parent, and the worker that is busy with the first of four recordings."""
    (tmp_path / "fleet.py").write_text(FLEET)
    for name in "abcd":
        (tmp_path / f"{name}.bag").write_text("slow" * (name == "a"))
    command = [sys.executable, tmp_path / "fleet.py"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True) as parent:
        pid = tmp_path / "a.pid"
        try:
            yield parent, int(wait_until(lambda: pid.exists() and pid.read_text()))
        finally:
            with suppress(ProcessLookupError):
                os.killpg(parent.pid, signal.SIGKILL)


def test_a_killed_worker_fails_its_recording_and_the_rest_complete(fleet):
    parent, worker = fleet
    os.kill(worker, signal.SIGKILL)
    failure, *rest = parent.communicate(timeout=60)[0].splitlines()
    assert "a.bag: its process was killed" in failure
    assert rest == ["done"] * 3


def test_ctrl_c_leaves_no_process_and_no_partial_result(fleet, tmp_path):
    parent, _ = fleet
    wait_until(lambda: len(list(tmp_path.glob("out/[bcd]"))) == 3)
    os.killpg(parent.pid, signal.SIGINT)
    wait_until(lambda: not is_running(parent.pid))
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["b", "c", "d"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_workers_end_with_their_parent(fleet, number):
    parent, _ = fleet
    parent.send_signal(number)
    wait_until(lambda: not is_running(parent.pid))
