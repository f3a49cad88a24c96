"""Scans are cast onto a flat road here, so that each test changes exactly one thing."""

import math
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from crosswalk_tracker.core.ego import EgoMotion
from crosswalk_tracker.lidar.detector import LidarDetector
from crosswalk_tracker.lidar.settings import LidarSettings
from crosswalk_tracker.tracking.estimate import ahead_m
from perception_io.messages.readings import Motion, Scan
from perception_io.messages.transforms import pose_matrix

MOUNT = pose_matrix((0, 0, 1.9), (0, 0, 0))
DENSE, SPARSE = np.linspace(-22, -1.5, 96), np.arange(-15, 0, 2)


def zebra(near_m=15.0, stripe_m=0.5, gap_m=0.5, depth_m=4.0, skew_deg=0.0, shift_m=0.0):
    def painted(x, y):
        into_m = x - near_m - math.tan(math.radians(skew_deg)) * y
        return (
            (abs(into_m - depth_m / 2) < depth_m / 2)
            & (abs(y) < 6)
            & ((y + shift_m) % (stripe_m + gap_m) < stripe_m)
        )

    return painted


def cast(
    painted, mount=MOUNT, elevations_deg=DENSE, seed=0, at_m=0.0, sweep_mps=0.0, contrast=4.0, grade=0.0
):
    """One turn over the road z = grade * x, from a vehicle at x = `at_m`."""
    rng = np.random.default_rng(seed)
    bearing, elevation = np.meshgrid(np.linspace(-np.pi, np.pi, 1500), np.radians(elevations_deg))
    if elevations_deg is DENSE and seed:  # A pattern without rings.
        elevation = elevation + rng.uniform(-0.002, 0.002, elevation.shape)
    bearing, elevation = bearing.ravel(), elevation.ravel()
    rays = np.c_[np.cos(elevation) * np.cos(bearing), np.cos(elevation) * np.sin(bearing), np.sin(elevation)]
    along = rays @ mount[:3, :3].T
    range_m = (grade * mount[0, 3] - mount[2, 3]) / np.minimum(along[:, 2] - grade * along[:, 0], -1e-3)
    time_s = (bearing + np.pi) / (2 * np.pi) * 0.1
    x, y, _ = (mount[:3, 3] + along * range_m[:, None]).T
    intensity = np.where(painted(x + at_m + sweep_mps * time_s, y), contrast, 1) * 400 / (10 + range_m)
    intensity *= rng.normal(1, 0.1, len(x))
    xyz = rays * (range_m + rng.normal(0, 0.01, len(x)))[:, None]
    return Scan(
        0, "lidar", xyz.astype("f4"), intensity.astype("f4"), time_s.astype("f4") if sweep_mps else None
    )


def observe(scan, mount=MOUNT, ego=None):
    return LidarDetector("lidar", LidarSettings()).observe(scan, mount, ego or EgoMotion())


def distance_m(observation):
    return min(ahead_m(detection, 0) for detection in observation.detections)


def rolling(speed_mps, until_ns):
    ego = EgoMotion()
    for stamp_ns in range(0, until_ns + 1, 100_000_000):
        ego.add(Motion(stamp_ns, "", "", np.array([speed_mps, 0, 0]), np.zeros(3)))
    return ego


@pytest.fixture(scope="module")
def scan():
    return cast(zebra())


def test_it_measures_a_crossing_and_the_view(scan):
    observation = observe(scan)
    (found,) = observation.detections
    assert found.x_m == approx(15, abs=2 * found.near_sigma_m)
    assert found.near_sigma_m < 0.3
    assert (found.heading_rad, found.stripe_rad) == approx((0, 0), abs=0.03)
    assert (found.width_m, found.depth_m) == approx((11.5, 4), abs=0.5)
    assert found.score > 0.9 and found.left_end_seen and found.right_end_seen
    assert observation.view.near_m < 6 and observation.view.far_m > 35


@pytest.mark.parametrize(
    "design",
    [
        {"stripe_m": 0.3, "gap_m": 0.3},
        {"stripe_m": 0.75, "gap_m": 0.3},
        {"stripe_m": 0.3, "gap_m": 1.55},
        {"stripe_m": 0.6, "gap_m": 1.2},
        {"stripe_m": 0.75, "gap_m": 1.55},
        {"depth_m": 1.8},
        {"depth_m": 8},
        {"skew_deg": 20},
        {"skew_deg": -40},
    ],
    ids=str,
)
def test_every_national_design_is_found(design):
    observation = observe(cast(zebra(near_m=12, **design)))
    assert distance_m(observation) == approx(12, abs=0.3)
    assert max(detection.score for detection in observation.detections) > 0.5


def test_the_nearer_of_two_staggered_rows_is_found():
    rows = zebra(12, depth_m=2.5), zebra(14.5, depth_m=4, shift_m=0.5)
    assert distance_m(observe(cast(lambda x, y: rows[0](x, y) | rows[1](x, y)))) == approx(12, abs=0.3)


def test_faint_paint_and_a_stop_line():
    scan = cast(lambda x, y: zebra()(x, y) | (abs(x - 13) < 0.25), contrast=1.8)
    assert distance_m(observe(scan)) == approx(15, abs=0.3)


@pytest.mark.parametrize("turn_deg", [20, 50, 90])
def test_a_crossing_is_found_at_any_heading(turn_deg):
    def turned(x, y):
        at = (x - 10 + 1j * y) * np.exp(-1j * np.radians(turn_deg))
        return zebra(near_m=-2)(at.real, at.imag)

    (found,) = observe(cast(turned)).detections
    assert math.remainder(found.stripe_rad - math.radians(turn_deg), math.pi) == approx(0, abs=0.05)
    assert found.depth_m == approx(4, abs=0.4)


LOOK_ALIKES = {
    "bare road": lambda x, y: x < -1000,
    "lane dashes": lambda x, y: (y % 3.5 < 0.15) & (x % 9 < 3),
    "arrows between dashes": lambda x, y: (
        (abs(x - 12) < 2) & (abs(y) < 6) & ((y % 3.5 < 0.15) | ((y + 1.8) % 3.5 < 0.25))
    ),
    "hatching": lambda x, y: (abs(y - 1) < 1.5) & ((x + y) % 1.6 < 0.6) & (abs(x - 16) < 10),
    "a row of squares": zebra(near_m=9, depth_m=0.5),
    "letters": lambda x, y: zebra(10, 0.35, 0.35, 2.5)(x, y) & (y > 0) & (y < 2.5),
    "bright pavement": lambda x, y: abs(y) > 4,
}


@pytest.mark.parametrize("marking", LOOK_ALIKES)
def test_look_alikes_are_not_crossings(marking):
    observation = observe(cast(LOOK_ALIKES[marking]))
    assert observation.view is not None
    assert observation.detections == ()


@pytest.mark.parametrize(
    "scale",
    [lambda i: i / 255, lambda i: i * 600, np.round, lambda i: 10 * np.log10(i) - 25],
    ids=["0-1", "16 bit", "8 bit", "dB"],
)
def test_any_intensity_scale_gives_the_same(scan, scale):
    scaled = replace(scan, intensity=scale(scan.intensity).astype("f4"))
    assert distance_m(observe(scaled)) == approx(distance_m(observe(scan)), abs=0.1)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda s: {"intensity": None}, "no intensity"),
        (lambda s: {"intensity": s.intensity * 0}, "too flat"),
        (lambda s: {"intensity": 100 + s.intensity / 30}, "too flat"),
        (lambda s: {"xyz": s.xyz[:0], "intensity": s.intensity[:0]}, "no returns from the road"),
        (lambda s: {"xyz": s.xyz * np.nan}, "no returns from the road"),
        (lambda s: {"xyz": s.xyz * 0}, "no returns from the road"),
        (
            lambda s: {"xyz": s.xyz / np.linalg.norm(s.xyz, axis=1, keepdims=True) / 3},
            "no returns from the road",
        ),
        (lambda s: {"xyz": s.xyz[:, [2, 1, 0]] * np.float32([-5, 1, 1])}, "no returns from the road"),
    ],
    ids=["none", "zero", "flat", "empty", "NaN", "origin", "covered", "a wall"],
)
def test_a_scan_that_cannot_show_paint_is_blind_and_says_why(scan, change, reason):
    observation = observe(replace(scan, **change(scan)))
    assert observation.view is None
    assert reason in observation.blind_reason


def test_misses_strays_and_layout_change_nothing(scan):
    junk = np.float32([[np.nan] * 3, [np.inf, 0, 0], [0, 0, 0], [9e6, 1, 1], [12, 0, -np.inf], [12, 0, 3]])
    records = np.zeros(len(scan.xyz) + len(junk), [("pad", "u1"), ("xyz", "f4", 3), ("intensity", "f4")])
    records["xyz"], records["intensity"] = (
        np.r_[junk, scan.xyz],
        np.r_[[np.nan, 1e30, 5, 5, 5, 5], scan.intensity],
    )
    records.flags.writeable = False
    assert observe(Scan(0, "", records["xyz"], records["intensity"])) == observe(scan)


@pytest.mark.parametrize(
    ("xyz_m", "rpy_deg"),
    [((1.5, 0.4, 1.2), (0, 0, 0)), ((0, 0, 2.8), (3, 6, 0)), ((-1, 0, 1.9), (0, 0, 135))],
)
def test_any_mount_gives_the_same(xyz_m, rpy_deg):
    mount = pose_matrix(xyz_m, np.radians(rpy_deg))
    assert distance_m(observe(cast(zebra(), mount), mount)) == approx(15, abs=0.3)


@pytest.mark.parametrize(("grade", "base_height_m"), [(0.08, 0), (-0.05, 0), (0, 0.4), (0, 1.9)])
def test_the_road_plane_is_measured_wherever_the_base_frame_is(grade, base_height_m):
    observation = observe(cast(zebra(12), grade=grade), pose_matrix((0, 0, 1.9 - base_height_m), (0, 0, 0)))
    assert distance_m(observation) == approx(12, abs=0.3)
    assert observation.road.height_m == approx(-base_height_m, abs=0.03)
    assert (observation.road.slope_x, observation.road.slope_y) == approx((grade, 0), abs=0.002)


def test_a_pattern_without_rings():
    assert distance_m(observe(cast(zebra(22), seed=1))) == approx(22, abs=0.3)


def test_a_vehicle_ahead_ends_the_view_and_its_shadow_does_not_split_a_crossing(scan):
    x, y, _ = scan.xyz.T
    lit = (x < 8) | (abs(y) > 0.14 * x)
    observation = observe(Scan(0, "", scan.xyz[lit], scan.intensity[lit]))
    assert distance_m(observation) == approx(15, abs=0.3)
    assert observation.view.far_m < 12


def test_sixteen_beams_find_the_edge_between_rings_by_moving():
    detector, ego = LidarDetector("lidar", LidarSettings()), rolling(5.0, 2 * 10**9)
    for k in range(21):
        scan = replace(cast(zebra(21.3), elevations_deg=SPARSE, seed=k, at_m=k / 2), stamp_ns=k * 10**8)
        observation = detector.observe(scan, MOUNT, ego)
    (alone,), (joined,) = observe(scan).detections, observation.detections
    assert alone.x_m == approx(11.3, abs=2 * alone.near_sigma_m)
    assert joined.x_m == approx(11.3, abs=0.15)
    assert joined.near_sigma_m < alone.near_sigma_m

    restarted = detector.observe(cast(LOOK_ALIKES["bare road"], elevations_deg=SPARSE), MOUNT, ego)
    assert restarted.detections == ()


def test_point_times_undo_the_motion_during_a_sweep():
    scan, ego = cast(zebra(12), sweep_mps=20), rolling(20.0, 10**8)
    assert distance_m(observe(scan, ego=ego)) == approx(12, abs=0.2)
    assert distance_m(observe(replace(scan, time_s=None), ego=ego)) == approx(11, abs=0.2)


def test_segmentation_picks_the_road_where_something_lower_outnumbers_it(scan):
    on_road = abs(scan.xyz[:, 1]) < np.maximum(1.2, 3.5 * (scan.xyz[:, 0] > 12))
    xyz = scan.xyz - np.float32([0, 0, 1.5]) * ~on_road[:, None]  # A causeway.
    detector = LidarDetector("lidar", LidarSettings())
    assert not detector.observe(replace(scan, xyz=xyz), MOUNT, EgoMotion()).detections
    detector.use_road_points(Scan(0, "", xyz[on_road]))
    guided = detector.observe(replace(scan, xyz=xyz, stamp_ns=10**8), MOUNT, EgoMotion())
    assert distance_m(guided) == approx(15, abs=0.3)
    stale = detector.observe(replace(scan, xyz=xyz, stamp_ns=2 * 10**9), MOUNT, EgoMotion())
    assert not stale.detections
