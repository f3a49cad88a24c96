"""Distances, identities and late measurements."""

import cmath
import math
import random
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from pytest import approx

from crosswalk_tracker.tracking.estimate import CONFIRMED, TENTATIVE, track_outline
from crosswalk_tracker.tracking.settings import TrackerSettings
from crosswalk_tracker.tracking.tracker import Tracker


@pytest.mark.parametrize("odometry", [True, False])
def test_the_distance_is_from_the_bumper_and_predicted_between_frames(Street, odometry):
    street = Street(38, front_offset_m=3.5)
    street.odometry = odometry
    street.drive(1)
    estimates = street.drive(1)
    assert [e.distance_m for e in estimates] == approx(24.5 - 0.2 * np.arange(1, 51), abs=0.05)
    assert {(e.state, e.track_id) for e in estimates} == {("crossing", 1)}
    assert max(e.age_ms for e in estimates) == 20


def test_it_is_zero_on_a_crossing_and_then_turns_to_the_next(Street):
    street = Street(20, 35)
    on, beyond = street.after(2.2), street.after(0.3)
    assert (on.state, on.distance_m, on.path_distance_m, on.track_id) == ("on_crossing", 0, 0, 1)
    assert (beyond.distance_m, beyond.track_id) == (approx(10, abs=0.05), 2)
    assert street.after(3).state == "clear"
    assert not len(street.after(0.1).tracks)


def test_a_single_detection_is_never_reported_and_soon_forgotten(Street):
    street = Street()
    street.drive(1)
    street.crossings = [(30 + 0j, 0)]
    assert street.after(0.04).tracks["state"].tolist() == [TENTATIVE]
    street.crossings = []
    estimates = street.drive(0.4)
    assert {e.state for e in estimates} == {"clear"}
    assert not len(estimates[-1].tracks)


def test_ticks_alone_and_repeated_frames_confirm_nothing(Street):
    street = Street(20)
    frame = street.see("camera")
    for _ in range(50):
        street.tracker.add(frame, street.now_ns)
        estimate = street.tracker.tick(street.now_ns)
    assert estimate.tracks["state"].tolist() == [TENTATIVE]
    assert estimate.tracks["sigma_m"][0] >= 0.3


def test_detections_out_of_order_give_the_same_as_in_order(Street):
    street, noise, frames = Street(30, 39), random.Random(1), []

    def recorded(name):
        frames.append(street.see(name, error_m=noise.gauss(0, 0.3)))
        return frames[-1]

    street.sensors = {"camera": recorded, "lidar": recorded}
    expected = street.after(1.5)
    late = Tracker(TrackerSettings(), street.ego, 0.0, street.sensors)
    arrivals = sorted((frame.stamp_ns + noise.randint(20, 100) * 10**6, k) for k, frame in enumerate(frames))
    ids = set()
    for arrival_ns, k in arrivals:
        late.add(frames[k], arrival_ns)
        ids |= set(late.tick(arrival_ns).tracks["id"].tolist())
    assert late.tick(street.now_ns).tracks.tolist() == expected.tracks.tolist()
    assert ids == {1, 2}


def test_a_hidden_near_edge_does_not_move_the_estimate(Street):
    for says_so in (True, False):
        street = Street(30, speed_mps=5)
        street.drive(1)
        covered = {"error_m": 2, "depth_m": 2, "near_sigma_m": math.inf if says_so else 0.3}
        street.sensors["camera"] = partial(street.see, **covered)
        assert street.after(2).distance_m == approx(15, abs=0.05)


def test_a_crossing_whose_near_edge_was_never_seen_is_put_nearer_and_doubted(Street):
    street = Street(6, speed_mps=0)
    street.sensors["camera"] = partial(street.see, error_m=2, depth_m=2, near_sigma_m=math.inf)
    estimate = street.after(2)
    assert estimate.distance_m < 7
    assert estimate.sigma_m > 1


def test_a_precise_sensor_overrules_the_long_bias_of_a_poor_one(Street):
    street = Street(35, speed_mps=2)
    street.sensors["camera"] = partial(street.see, error_m=2, near_sigma_m=2, far_sigma_m=3)
    before = street.after(5)
    assert before.distance_m - 25 < 2 * before.sigma_m
    street.sensors["lidar"] = street.see
    estimate = street.after(0.5)
    assert estimate.distance_m == approx(24, abs=0.25)
    assert estimate.tracks["sensors"].tolist() == [0b11]


def test_the_arms_of_a_junction_keep_their_identities(Street):
    street = Street(15, 31, speed_mps=3)
    street.crossings += [(23 + 4j, math.pi / 2), (23 - 4j, -math.pi / 2)]
    street.drive(0.5)
    for estimate in street.drive(2):
        assert estimate.track_id == 1
        assert sorted(estimate.tracks[["id", "state"]].tolist()) == [(k, CONFIRMED) for k in (1, 2, 3, 4)]


def test_a_crossing_seen_from_its_other_side_is_the_same_crossing(Street):
    street = Street(20, speed_mps=0)
    street.drive(0.5)
    street.crossings = [(24 + 0j, math.pi)]
    estimate = street.after(1)
    assert (len(estimate.tracks), estimate.distance_m) == (1, approx(20, abs=0.01))


def test_parts_beside_a_car_and_staggered_rows_make_one_crossing(Street):
    street = Street(20, speed_mps=0)
    street.drive(0.5)

    def in_parts(name):
        frame = street.see(name)
        whole = frame.detections[0]
        sides = [replace(whole, y_m=y_m, width_m=2.5) for y_m in (-2.75, 2.75)]
        return replace(frame, detections=(*sides, replace(whole, x_m=17, depth_m=2.8)))

    street.sensors["camera"] = in_parts
    estimate = street.after(2)
    assert (len(estimate.tracks), estimate.distance_m) == (1, approx(17, abs=0.2))
    assert track_outline(estimate.tracks[0])[2] == approx(24 - 4.3j, abs=0.5)


@pytest.mark.parametrize(("seen", "distance_m"), [(True, math.inf), (False, 20)])
def test_an_end_moves_in_only_where_the_road_beyond_it_was_seen(Street, seen, distance_m):
    street = Street(20 + 3j, speed_mps=0)
    street.drive(0.5)
    street.sensors["camera"] = partial(street.see, y_m=5, width_m=4, right_end_seen=seen)
    assert street.after(2).distance_m == approx(distance_m)


def test_the_path_distance_follows_a_bend_and_ignores_what_is_only_straight_ahead(Street):
    street = Street(32)
    street.curvature = 0.025
    street.crossings.append(((cmath.rect(1, 0.75) - 1) / 0.025j, 0.75))  # 30 m along the bend
    estimate = street.after(0.3)
    assert estimate.path_distance_m == approx(27, abs=0.1)
    assert estimate.distance_m == approx(29, abs=0.3)
    assert estimate.tracks["path_distance_m"].tolist().count(math.inf) == 1


@pytest.mark.parametrize(("side_m", "path_m"), [(5.0, 20), (5.5, math.inf)])
def test_the_corridor_is_as_wide_as_the_vehicle(Street, side_m, path_m):
    estimate = Street(complex(30, side_m)).after(1)
    assert (estimate.distance_m, estimate.path_distance_m) == (math.inf, approx(path_m))


def test_past_the_limit_the_nearest_tracks_are_kept(Street):
    street = Street(
        *(complex(x_m, y_m) for x_m in (35, 25, 15) for y_m in (0, 12)), speed_mps=0, max_tracks=3
    )
    estimate = street.after(0.5)
    assert estimate.tracks["x"].tolist() == approx([15, 15, 25])
    assert "max_tracks" in estimate.notes[-1]
