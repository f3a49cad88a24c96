import numpy as np
import pytest

from perception_io.ros.clock import SimulatedClock

MS = 1_000_000
START = 1_000_000 * MS


def follow(readings, until_ms):
    """What a 5 ms tick reads, in ms since START, given (monotonic ms, simulated ms) messages."""
    clock, pending, read = SimulatedClock(), sorted(readings), {}
    for now_ms in range(0, until_ms, 5):
        while pending and pending[0][0] <= now_ms:
            at_ms, simulated_ms = pending.pop(0)
            clock.add(START + round(simulated_ms * MS), round(at_ms * MS))
        read[now_ms] = (clock.now_ns(now_ms * MS) - START) / MS
    return read


def test_there_is_no_time_before_the_first_message():
    assert SimulatedClock().now_ns(0) is None


@pytest.mark.parametrize("rate", [0.25, 1, 4])
@pytest.mark.parametrize("tick_ms", [1, 25, 100])
def test_a_coarse_clock_at_any_rate_gives_even_steps(tick_ms, rate):
    jitter = np.random.default_rng(0).uniform(0, 0.02 * tick_ms, 3000)
    jitter[0] = 0
    read = follow([(at + jitter[at], at * rate) for at in range(0, 3000, tick_ms)], 2900)
    settled = np.array([value for at_ms, value in read.items() if at_ms >= 1000])
    assert np.diff(settled).min() > 0
    assert settled == pytest.approx(np.arange(1000, 2900, 5) * rate, abs=3 * rate)


@pytest.mark.parametrize("keeps_publishing", [False, True])
def test_a_pause_holds_and_time_goes_on_from_there(keeps_publishing):
    paused = [(at, 1000) for at in range(1025, 3000, 25)] * keeps_publishing
    before, after = [(at, at) for at in range(0, 1001, 25)], [(at, at - 2000) for at in range(3025, 4000, 25)]
    read = follow(before + paused + after, 3900)
    assert read[1500] == read[2900] == pytest.approx(1000, abs=80)
    assert read[3500] == pytest.approx(1500, abs=1)
    assert np.diff(list(read.values())).min() >= 0


@pytest.mark.parametrize("jump_ms", [-900, 60_000])
def test_a_jump_is_followed_at_once_and_leaves_the_rate_alone(jump_ms):
    read = follow([(at, at + jump_ms * (at >= 1000)) for at in range(0, 2000, 25)], 1900)
    assert [read[at] - at for at in (995, 1000, 1010, 1040)] == pytest.approx([0, jump_ms, jump_ms, jump_ms])
