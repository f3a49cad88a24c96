"""When the answer is clear, when it is blind, and what clocks and odometry can do to it."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from crosswalk_tracker.core.ego import EgoMotion
from crosswalk_tracker.core.observation import Detection, Observation, View
from crosswalk_tracker.tracking.estimate import LOST
from crosswalk_tracker.tracking.settings import TrackerSettings
from crosswalk_tracker.tracking.tracker import Tracker
from perception_io.messages.readings import Motion

S = 10**9


def covered(street):
    return lambda name: Observation(name, street.now_ns, None, blind_reason="the picture is black")


def states(estimates):
    return [e.state for k, e in enumerate(estimates) if k == 0 or e.state != estimates[k - 1].state]


def test_clear_needs_as_long_as_a_faint_crossing_takes_to_confirm(Street):
    empty, faint = Street(), Street(30)
    faint.sensors["camera"] = partial(faint.see, score=0.5)
    assert states(faint.drive(1)) == ["blind", "crossing"]
    estimates = empty.drive(1)
    assert states(estimates) == ["blind", "clear"]
    assert (estimates[-1].distance_m, estimates[-1].max_range_m) == (math.inf, 40)


def test_faint_stripes_take_longer_to_confirm_if_they_do_not_run_with_the_traffic(Street):
    street = Street(30, speed_mps=0)
    street.sensors["camera"] = partial(street.see, score=0.5, stripe_rad=0.8)
    assert [street.after(seconds).state for seconds in (0.6, 1.5)] == ["clear", "crossing"]


def test_a_blind_sensor_says_why_and_its_misses_do_not_count(Street):
    street = Street(30, speed_mps=2)
    street.drive(1)
    street.sensors["camera"] = covered(street)
    estimate = street.after(5)
    assert estimate.state == "blind"
    assert math.isnan(estimate.distance_m) and math.isnan(estimate.path_distance_m)
    assert estimate.notes == ("camera is blind: the picture is black",)
    street.sensors["camera"] = street.see
    estimate = street.after(0.04)
    assert (estimate.track_id, estimate.distance_m) == (1, approx(17.92, abs=0.02))


def test_one_seeing_sensor_is_enough(Street):
    street = Street(30)
    street.sensors["lidar"] = covered(street)
    assert street.after(1).distance_m == approx(20, abs=0.02)


def test_misses_delete_a_crossing_only_if_the_sensor_could_have_found_it(Street):
    views = [View(4, 40), View(4, 15), View(25, 40), View(4, 40, 0.3, 1), View(4, 40, max_turn_rad=0.2)]
    outcomes = []
    for view in views:
        street = Street(speed_mps=0)
        street.crossings = [(20 + 0j, 0.4)]
        street.drive(1)
        street.sensors["camera"] = lambda name, s=street, view=view: Observation(name, s.now_ns, view)
        estimate = street.after(3)
        outcomes.append(estimate.state)
        assert estimate.max_range_m >= view.far_m or view.right_rad > 0
        assert estimate.max_range_m >= estimate.distance_m or estimate.state == "clear"
    assert outcomes == ["clear", *["crossing"] * 4]


@pytest.mark.parametrize("odometry", [True, False])
def test_the_answer_is_nan_within_half_a_second_of_the_last_frame(Street, odometry):
    street = Street(39)
    street.drive(1)
    street.sensors, street.odometry = {}, odometry
    estimate = street.after(0.44)
    assert (estimate.state, estimate.notes[0]) == ("blind", "camera is silent")


def test_a_slow_sensor_is_not_silent_between_its_frames(Street):
    street = Street(30, speed_mps=2)
    street.period_ms = 1000
    assert states(street.drive(6)) == ["blind", "crossing"]


def test_a_paused_clock_holds_the_distance_until_the_steady_clock_finds_silence(Street):
    street = Street(30)
    before = street.after(1)
    assert street.tracker.tick(street.now_ns, street.now_ns + S // 5).distance_m == before.distance_m
    assert street.tracker.tick(street.now_ns, street.now_ns + S // 2).state == "blind"


def test_a_crossing_under_the_bonnet_outlasts_a_red_light(Street):
    street = Street(12)
    street.drive(1)
    street.speed_mps, street.period_ms = 0, 200
    estimate = street.after(120)
    assert estimate.distance_m == approx(2, abs=0.05)
    assert 0.1 < estimate.sigma_m < 0.6


def test_ten_minutes_of_one_biased_view_leave_the_uncertainty_honest(Street):
    street = Street(10, speed_mps=0)
    street.drive(0.2)
    for _ in range(3000):
        street.now_ns += S // 5
        street.drive(0.02)
        street.tracker.add(street.see("camera", error_m=0.3), street.now_ns)
    estimate = street.tracker.tick(street.now_ns)
    assert abs(estimate.distance_m - 10) < 2 * estimate.sigma_m < 1


def test_without_odometry_a_crossing_out_of_sight_is_nan_until_it_has_surely_passed(Street):
    fast, slow = Street(30), Street(12, speed_mps=2)
    fast.odometry = slow.odometry = False
    assert states(fast.drive(5)) == ["blind", "crossing", "on_crossing", "blind", "clear"]
    slow.drive(4.2)
    slow.speed_mps = 0
    estimates = slow.drive(20)
    assert states(estimates) == ["crossing", "blind"]
    assert estimates[16].state == "blind"  # Half a second after it left the picture.
    assert estimates[-1].tracks["state"].tolist() == [LOST]


@pytest.mark.parametrize("speed_mps", [8.3, 13.9])
def test_without_odometry_a_stop_just_short_of_a_crossing_is_never_clear(Street, speed_mps):
    street = Street(speed_mps + speed_mps**2 / 8 + 1, speed_mps=speed_mps)
    street.odometry, street.sensors["camera"] = False, partial(street.see, near_m=7)
    estimates = street.drive(1)
    for _ in range(500):
        street.speed_mps = max(street.speed_mps - 4 * 0.02, 0)
        estimates += street.drive(0.02)
    assert states(estimates) == ["blind", "crossing", "blind"]


def test_a_sensor_that_looks_aside_cannot_call_the_road_clear(Street):
    street = Street()
    street.sensors["camera"] = lambda name: Observation(name, street.now_ns, View(4, 40, 1.1, 2.1))
    estimate = street.after(2)
    assert (estimate.state, estimate.max_range_m) == ("blind", 0)
    assert estimate.notes == ("no sensor sees the road straight ahead",)


def test_when_odometry_stops_tracking_goes_on_with_a_wider_sigma(Street):
    street, steady = Street(39), Street(39)
    street.drive(1)
    street.odometry = False
    estimate, carried = street.after(1.02), steady.after(2.02)
    assert (estimate.track_id, estimate.distance_m) == (1, approx(carried.distance_m, abs=0.05))
    assert estimate.sigma_m > carried.sigma_m
    assert "no odometry" in estimate.notes[0]
    street.odometry = True
    estimate = street.after(0.5)
    assert (estimate.track_id, estimate.distance_m, estimate.notes) == (1, approx(13.8, abs=0.05), ())


@pytest.mark.parametrize("scale", [3.6, -1, 0])
def test_odometry_in_a_wrong_unit_or_sign_or_stuck_is_set_aside_until_it_agrees(Street, motion, scale):
    street = Street(39, speed_mps=4.5)
    street.odometry = False

    def after(seconds, scale):
        for _ in range(50 * seconds):
            street.ego.add(motion(street.now_ns, velocity_mps=complex(scale * street.speed_mps)))
            estimate = street.after(0.02)
        return estimate

    estimate = after(3, scale)
    assert estimate.distance_m == approx(39 - 3 * 4.5, abs=0.3) and len(estimate.tracks) == 1
    assert "contradicts the sensors" in estimate.notes[0]
    assert after(3, 1).notes == ()


def test_odometry_that_returns_does_not_vouch_for_what_it_missed(Street):
    street = Street(12)
    street.drive(1)
    street.speed_mps = 0
    street.drive(1)
    street.odometry = False
    street.drive(3)
    street.odometry = True
    assert states(street.drive(1)) == ["blind"]


@pytest.mark.parametrize("errors_m", [(0, 3), (3, 0), (0, -3)])
def test_when_sensors_disagree_the_nearer_wins_and_the_sigma_spans_both(Street, errors_m):
    street = Street(35)
    names = ("camera", "lidar")
    street.sensors = {n: partial(street.see, error_m=e) for n, e in zip(names, errors_m, strict=True)}
    estimate = street.after(1.5)
    assert estimate.distance_m == approx(20 + min(errors_m), abs=0.1)
    assert estimate.sigma_m > 1.4
    assert estimate.notes[0].startswith(f"sensors disagree: {names[np.argmin(errors_m)]} sees")


def test_reversing_has_a_distance_but_no_path(Street):
    estimate = Street(10, speed_mps=-2).after(1)
    assert estimate.distance_m == approx(12, abs=0.02)
    assert math.isnan(estimate.path_distance_m)


@pytest.mark.parametrize(
    ("stamp", "named"),
    [
        (lambda ns: 0, "are zero"),
        (lambda ns: ns % (1000 * S) + 1, "s behind the ROS clock"),
        (lambda ns: ns + 37 * S, "37 s ahead of the ROS clock"),
        (lambda ns: ns - 37 * S, "37 s behind the ROS clock"),
    ],
)
def test_a_sensor_on_another_clock_is_blind_and_cannot_disturb_the_rest(Street, stamp, named):
    street = Street(35)
    street.sensors = {"lidar": lambda name: replace(street.see(name, -5), stamp_ns=stamp(street.now_ns))}
    estimates = street.drive(1)
    assert states(estimates) == ["blind"]
    assert named in estimates[-1].notes[0]
    street.sensors["camera"] = street.see
    assert street.after(1).distance_m == approx(15, abs=0.02)


def test_a_looping_recording_starts_afresh(Street):
    street = Street(35)
    start_ns, first = street.now_ns, street.drive(2)
    street.now_ns, street.position_m = start_ns, 0j
    second = street.drive(2)
    assert [e.distance_m for e in second] == approx([e.distance_m for e in first], nan_ok=True)
    assert second[-1].track_id == 2


def test_a_malformed_detection_is_refused_with_its_reason(Street):
    street = Street(30)
    street.sensors["camera"] = partial(street.see, x_m=math.nan)
    estimate = street.after(1)
    assert (estimate.state, estimate.notes) == ("blind", ("camera is blind: its detections are malformed",))


SIGMAS = st.floats(0.01, 30) | st.just(math.inf)
ANGLES = st.floats(-math.pi, math.pi)
DETECTIONS = st.builds(
    Detection,
    *(st.floats(-5, 25), st.floats(-5, 5), ANGLES, ANGLES, st.floats(0.1, 40), st.floats(0, 12)),
    *(SIGMAS, SIGMAS, SIGMAS, st.floats(0, 1)),
)
STEPS_NS = st.sampled_from([0, 1, S // 200, S // 10, S // 10, -S // 10, -100 * S, 10**6 * S])
FRAMES = st.tuples(STEPS_NS, st.integers(0, S // 2), st.sampled_from("ab"), st.lists(DETECTIONS, max_size=4))


@given(st.lists(FRAMES, min_size=8, max_size=25), st.booleans())
def test_no_sequence_of_frames_and_clock_steps_spoils_the_state(frames, moving):
    now_ns, ego = 10**18, EgoMotion()
    tracker = Tracker(TrackerSettings(confirm_evidence=0.5), ego, 2.0)
    for step_ns, late_ns, sensor, detections in frames:
        now_ns += step_ns
        if moving:
            ego.add(Motion(now_ns, "", "", np.array([5.0, 0, 0]), np.array([0, 0, 0.3])))
        tracker.add(Observation(sensor, now_ns - late_ns, View(3, 40), tuple(detections)), now_ns)
        estimate = tracker.tick(now_ns)
        for field in ("x", "y", "heading_rad", "width_m", "depth_m", "sigma_m"):
            assert np.isfinite(estimate.tracks[field]).all()
        assert len(set(estimate.tracks["id"].tolist())) == len(estimate.tracks)
        if estimate.track_id:
            assert 0 <= estimate.distance_m <= estimate.max_range_m
            assert 0 < estimate.sigma_m < math.inf


def test_with_the_lane_blocked_a_known_crossing_stays_but_nothing_is_clear(Street):
    known, unknown = Street(10, speed_mps=0), Street()
    for street in (known, unknown):
        street.drive(1)
        street.sensors["camera"] = lambda name, s=street: Observation(name, s.now_ns, View(0, 0))
    assert known.after(5).distance_m == approx(10)
    assert unknown.after(1).state == "blind"
