import cmath
import math
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from crosswalk_tracker.core.ego import EgoMotion

MS = 1_000_000
SPEED_MPS, CURVATURE = 10.0, 0.02


def on_circle(time_s, start_rad=0.0):
    yaw_rad = CURVATURE * SPEED_MPS * time_s
    return (cmath.rect(1, yaw_rad) - 1) / (1j * CURVATURE) * cmath.rect(1, start_rad), yaw_rad + start_rad


KINDS = {
    "clean": lambda make, ns, at, yaw: make(ns, at, yaw, 10, 0.2),
    "twist only": lambda make, ns, at, yaw: make(ns, None, 0, 10, 0.2),
    "no twist": lambda make, ns, at, yaw: make(ns, at, yaw),
    "NaN twist": lambda make, ns, at, yaw: make(ns, at, yaw, math.nan),
    "twist in the world frame": lambda make, ns, at, yaw: make(ns, at, yaw, cmath.rect(10, yaw), 0.2),
    "only a world twist": lambda make, ns, at, yaw: make(ns, None, 0, cmath.rect(10, yaw - 2), 0.2),
    "only a twist, heading west": lambda make, ns, at, yaw: make(ns, None, 0, -10 + 0j, 0.2),
    "unfilled pose": lambda make, ns, at, yaw: replace(make(ns, None, 0, 10, 0.2), odom_from_child=np.eye(4)),
    "pose jumps": lambda make, ns, at, yaw: make(ns, at + 25j * (ns > 900 * MS), yaw, 10, 0.2),
    "frame turns": lambda make, ns, at, yaw: make(
        ns, *((at * 1j, yaw + math.pi / 2) if ns > 900 * MS else (at, yaw))
    ),
    "one stray pose": lambda make, ns, at, yaw: make(ns, at + 3 * (ns == 900 * MS), yaw, 10, 0.2),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_odometry_gives_the_same_path(motion, kind):
    ego = EgoMotion()
    for ms in range(0, 1500, 20):  # The yaw passes through 180 degrees.
        ego.add(KINDS[kind](motion, ms * MS, *on_circle(ms / 1000, start_rad=3.0)))
    step = ego.step(510 * MS, 1510 * MS)
    assert step.shift_m == approx(on_circle(1.0)[0], abs=0.02)
    assert step.turn_rad == approx(0.2, abs=0.002)
    assert ego.at(1490 * MS).curvature == approx(CURVATURE, rel=0.02)


@pytest.mark.parametrize("twist_mps", [10, 0])
def test_a_pose_that_is_renewed_in_only_some_messages_gives_the_speed(motion, twist_mps):
    ego = EgoMotion()
    for ms in range(0, 1500, 20):
        ego.add(motion(ms * MS, complex(ms // 100), 0, twist_mps))
    assert ego.step(450 * MS, 1450 * MS).shift_m == approx(10)


def test_a_pose_that_freezes_under_a_moving_twist_is_no_odometry(motion):
    ego = EgoMotion()
    for ms in range(0, 1500, 20):
        ego.add(motion(ms * MS, complex(min(ms, 500) / 100), 0, 10))
    assert ego.at(1480 * MS) is None


def test_odometry_that_stops_is_not_extrapolated_for_long(motion):
    ego = EgoMotion()
    ego.add(motion(0, 0j, 0, 10))
    assert ego.at(200 * MS).position_m == approx(2)
    assert ego.at(500 * MS) is None


def test_nothing_is_carried_across_a_gap_or_a_restarted_clock(motion):
    ego = EgoMotion()
    for ms in (5000, 5020, 8000, 8020):
        ego.add(motion(ms * MS, complex(ms / 100), 0, 10))
    assert ego.step(5020 * MS, 8020 * MS) is None
    for ms in (1000, 1020, 1020, 1010, 1040):
        ego.add(motion(ms * MS, complex(ms / 100), 0, 10))
    assert ego.at(8020 * MS) is None
    assert ego.step(1000 * MS, 1040 * MS).shift_m == approx(0.4)


def test_a_dropping_nose_is_positive_and_a_steady_slope_is_not_pitch(motion):
    ego = EgoMotion()
    for ms in range(0, 2020, 20):
        pitch_rad, sample = 0.1 + 0.03 * (ms >= 1900), motion(ms * MS, complex(ms / 100))
        cos, sin = math.cos(pitch_rad), math.sin(pitch_rad)
        sample.odom_from_child[:3, :3] = [[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]]
        ego.add(sample)
    assert ego.pitch_change_rad(None, 1800 * MS) == approx(0, abs=1e-6)
    assert ego.pitch_change_rad(None, 2000 * MS) == approx(0.03, rel=0.1)
    assert ego.pitch_change_rad(1800 * MS, 2000 * MS) == approx(0.03, rel=0.02)
