import fcntl
import os
import signal
import stat
import sys
import time

import pytest

from perception_io.errors import InputError
from perception_io.ros.launching import supervisor, workspace
from perception_io.ros.launching.supervisor import Process, Supervisor
from perception_io.ros.launching.workspace import Workspace


@pytest.fixture(autouse=True)
def shared_memory(monkeypatch, tmp_path):
    monkeypatch.setattr(workspace, "SHARED_MEMORY", tmp_path)
    return tmp_path


def supervise(**programs):
    processes = [
        Process(name, [sys.executable, "-S", "-c", code], os.environ, ends_graph=name == "player")
        for name, code in programs.items()
    ]
    return Supervisor(processes, Workspace.create(programs))


def poll_until(running, condition):
    deadline_s = time.monotonic() + 60
    while running.poll() and not condition():
        assert time.monotonic() < deadline_s
        time.sleep(0.01)


def test_a_killed_process_is_restarted_and_nothing_is_left(shared_memory):
    with supervise(row="import time; time.sleep(99)") as running:
        running.poll()
        first = running.children["row"]
        first.kill()
        poll_until(running, lambda: running.children["row"] is not first)
    assert running.children["row"].returncode == -signal.SIGTERM
    assert not list(shared_memory.iterdir())


def test_a_process_that_cannot_start_stops_the_rest():
    running = supervise(good="import time; time.sleep(99)", bad="raise SystemExit(1)")
    with pytest.raises(InputError, match="bad could not start"), running:
        poll_until(running, lambda: False)
    assert running.children["good"].returncode is not None


def test_the_graph_ends_with_its_player_even_if_a_row_will_not_stop(monkeypatch, tmp_path):
    monkeypatch.setattr(supervisor, "STOP_TIMEOUT_S", 0.1)
    mark = str(tmp_path / "deaf")
    deaf = f"import signal, time; signal.signal(15, signal.SIG_IGN); open({mark!r}, 'w'); time.sleep(99)"
    player = f"import os, time\nwhile not os.path.exists({mark!r}): time.sleep(0.01)"
    with supervise(row=deaf, player=player) as running:
        poll_until(running, lambda: False)
    assert running.children["row"].returncode == -signal.SIGKILL


def test_only_our_dead_segments_are_swept(shared_memory):
    space = Workspace.create([])
    assert stat.S_IMODE(space.path.stat().st_mode) == 0o700
    for name in ("dead", "dead_el", "sem.dead_mutex", "alive", "alive_el", "foreign", "foreign_el"):
        (shared_memory / name).touch()
    with (shared_memory / "alive_el").open() as alive:
        fcntl.flock(alive, fcntl.LOCK_EX)
        with (shared_memory / "dead_el").open():
            space.note_shared_memory()
        space.close()
    assert {path.name for path in shared_memory.iterdir()} == {"alive", "alive_el", "foreign", "foreign_el"}
