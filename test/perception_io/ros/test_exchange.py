import subprocess
import sys
import time

import numpy as np

from perception_io.ros import exchange
from perception_io.ros.exchange import FrameClaims, Mailbox

CLAIM_ALL = """
import sys
from perception_io.ros import exchange
exchange.CLOCK_STEP_NS = 10**12  # a busy machine may stall a process for a second
claims = exchange.FrameClaims(sys.argv[1])
input()
print(*(frame for frame in range(1, 5001) if claims.claim(frame, frame)))
"""


def test_racing_processes_take_every_frame_exactly_once(tmp_path):
    command = [sys.executable, "-c", CLAIM_ALL, tmp_path / "claims"]
    workers = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) for _ in range(3)]
    for worker in workers:
        worker.stdin.write(b"\n")
        worker.stdin.flush()
    taken = [int(frame) for worker in workers for frame in worker.communicate()[0].split()]
    assert sorted(taken) == list(range(1, 5001))


def test_a_restarted_worker_takes_nothing_old_and_gaps_are_counted(tmp_path):
    assert FrameClaims(tmp_path / "claims").claim(100, 1)
    restarted = FrameClaims(tmp_path / "claims")
    assert [restarted.claim(100, 1), restarted.claim(90, 0), restarted.claim(400, 4)] == [False, False, True]
    assert restarted.dropped == 2


def test_frames_flow_again_after_the_publishers_clock_steps_back(tmp_path, monkeypatch):
    claims = FrameClaims(tmp_path / "claims")
    claims.claim(10**12, 1)
    monkeypatch.setattr(exchange, "CLOCK_STEP_NS", 0)
    assert not claims.claim(10**12, 1)
    assert claims.claim(5, 2)


def test_a_mailbox_keeps_the_newest_work_for_one_taker(tmp_path):
    sender, first, second = (Mailbox(tmp_path / "box") for _ in range(3))
    assert first.take() is None
    sender.put(np.zeros(10**6))
    sender.put({"newest": True})
    assert first.take() == {"newest": True}
    assert second.take() is None
    assert (first.dropped, second.dropped) == (1, 0)


def test_work_wakes_a_waiting_taker(tmp_path):
    sender, taker = Mailbox(tmp_path / "box"), Mailbox(tmp_path / "box")
    sender.put("work")
    start_s = time.monotonic()
    taker.wait(60)
    assert time.monotonic() - start_s < 30
