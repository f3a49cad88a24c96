"""A fleet in a process group of its own, whose workers and parent get real signals."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE

import pytest

FLEET = """
import os, signal, sys, time
from contextlib import suppress
from pathlib import Path
from perception_io.batch.fleet import run_fleet

def process(source, folder):
    folder.mkdir()
    source.with_suffix(".pid").write_text(str(os.getpid()))
    while source.stat().st_size:
        time.sleep(0.05)
    return {}

here = Path(sys.argv[0]).parent
if __name__ != "__main__":
    with suppress(FileNotFoundError):  # Only one worker can remove it.
        (here / "kill a starting worker").unlink()
        os.kill(os.getpid(), 9)
    time.sleep(0.3)  # No other worker has begun a job by then.
else:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background test run inherits SIG_IGN.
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
    with subprocess.Popen(command, stdout=PIPE, stderr=PIPE, text=True, start_new_session=True) as parent:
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


def test_a_worker_that_is_killed_while_idle_fails_no_recording(fleet, tmp_path):
    parent, _ = fleet
    wait_until(lambda: len(list(tmp_path.glob("out/[bcd]"))) == 3)
    time.sleep(0.5)  # For its last result to reach the parent.
    idle = int((tmp_path / "d.pid").read_text())
    os.kill(idle, signal.SIGKILL)
    wait_until(lambda: not Path(f"/proc/{idle}").exists())
    (tmp_path / "a.bag").write_text("")
    assert parent.communicate(timeout=60)[0].splitlines() == ["done"] * 4


def test_a_worker_that_is_killed_while_starting_fails_one_recording(tmp_path):
    (tmp_path / "fleet.py").write_text(FLEET)
    for name in ("a.bag", "b.bag", "c.bag", "d.bag", "kill a starting worker"):
        (tmp_path / name).touch()
    lines = subprocess.check_output(
        [sys.executable, tmp_path / "fleet.py"], text=True, timeout=60
    ).splitlines()
    assert lines.count("done") == 3
    assert sum("its process was killed" in line for line in lines) == 1


def test_ctrl_c_leaves_no_process_and_no_partial_result(fleet, tmp_path):
    parent, _ = fleet
    wait_until(lambda: len(list(tmp_path.glob("out/[bcd]"))) == 3)
    os.killpg(parent.pid, signal.SIGINT)
    wait_until(lambda: not is_running(parent.pid))
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["b", "c", "d"]
    assert parent.stderr.read().count("Traceback") == 1  # The parent's, which the command lines catch.


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_workers_end_with_their_parent(fleet, number):
    parent, _ = fleet
    parent.send_signal(number)
    wait_until(lambda: not is_running(parent.pid))
