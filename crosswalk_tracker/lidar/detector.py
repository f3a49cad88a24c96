"""A scan in, the crossings in it out."""

import cmath
import math
from collections import deque
from itertools import islice

import numpy as np

from crosswalk_tracker.core.ego import EgoMotion, EgoState, Step
from crosswalk_tracker.core.observation import Detection, Observation, View
from crosswalk_tracker.core.outline import outline_of
from crosswalk_tracker.lidar.crossing import crossing_of
from crosswalk_tracker.lidar.grid import BLOCK, BLOCK_M, CELL_M, Grid
from crosswalk_tracker.lidar.ground import Road, find_road, project, subsample
from crosswalk_tracker.lidar.paint import UNSEEN, Paint, draw, paint_of
from crosswalk_tracker.lidar.seeds import find_seeds
from crosswalk_tracker.lidar.settings import LidarSettings
from crosswalk_tracker.lidar.stripes import follow
from perception_io.messages.readings import Scan

ACCUMULATE_NS, ACCUMULATE_M = 3_000_000_000, 25.0  # Beyond these, odometry's drift smears the stripes.
ENOUGH_CELLS = 100_000  # A dense sensor covers the road in a few scans, and more would only blur it.
ROAD_POINTS_NS = 1_000_000_000  # Segmentation is slower than the scans, so its road is reused this long.
MAX_SEEDS = 14  # Bounds the time spent on a cluttered scene.
ODOMETRY_ERROR = 0.004  # Of the distance driven.
ASSUMED_SPEED_MPS = 10.0  # Without odometry: town traffic.
UNTIMED_S, TIMED_S = 0.01, 0.003  # How well it is known when a return was measured.
LANE_M, MAX_RING_GAP_M = 3.6, 5.0  # A crossing can lie unseen in a longer gap.
MARGIN_M = 0.3  # A point this close to a crossing belongs to it: an edge is known no better.
STILL = Step(0j, 0.0)


class LidarDetector:
    """Keeps the last few scans, so one instance serves one sensor and one thread."""

    def __init__(self, sensor: str, settings: LidarSettings) -> None:
        self._sensor, self._grid = sensor, Grid.covering(settings)
        self._scans: deque[tuple[int, Paint]] = deque(maxlen=settings.accumulate_scans)
        self._road_points: Scan | None = None

    def use_road_points(self, scan: Scan) -> None:
        """Offer the points of a recent scan that segmentation calls road. Any thread may call this."""
        self._road_points = scan

    def observe(self, scan: Scan, base_from_lidar: np.ndarray, ego: EgoMotion) -> Observation:
        state = ego.at(scan.stamp_ns)
        heights = project(scan, base_from_lidar, state, self._grid)
        known = self._known_road(scan.stamp_ns, base_from_lidar, ego)
        road = find_road(heights, self._grid, scan.stamp_ns, known, state.curvature if state else 0.0)
        if road is None:
            return self._blind(scan, road, "no returns from the road; check the sensor and its mount")
        if scan.intensity is None:
            return self._blind(scan, road, "its clouds have no intensity field, so paint cannot be seen")
        paint = paint_of(road, complex(*base_from_lidar[:2, 3]))
        if paint is None:
            return self._blind(scan, road, "its intensity is too flat to show paint")

        scans = self._accumulate(scan.stamp_ns, paint, ego)
        picture = draw(scans, self._grid)
        view = self._view(picture, road)
        if view is None:
            return self._blind(scan, road, "no returns from the road ahead; check the sensor and its mount")
        detections = self._search(picture, _blur_m(scan, state, scans[0][1]))
        return Observation(self._sensor, scan.stamp_ns, view, detections, road=road.plane)

    def _blind(self, scan: Scan, road: Road | None, reason: str) -> Observation:
        return Observation(self._sensor, scan.stamp_ns, None, (), reason, road.plane if road else None)

    def _known_road(self, stamp_ns: int, base_from_lidar: np.ndarray, ego: EgoMotion) -> np.ndarray | None:
        """The blocks that segmentation last called road, if that is recent."""
        labelled = self._road_points
        if labelled is None or abs(stamp_ns - labelled.stamp_ns) > ROAD_POINTS_NS:
            return None
        step = ego.step(labelled.stamp_ns, stamp_ns) or STILL
        origin, axis = step.carry(0j), step.carry(1 + 0j) - step.carry(0j)
        now_from_then = np.eye(4)
        now_from_then[:2] = [[axis.real, -axis.imag, 0, origin.real], [axis.imag, axis.real, 0, origin.imag]]
        return np.isfinite(project(labelled, now_from_then @ base_from_lidar, None, self._grid).lowest_m)

    def _accumulate(self, stamp_ns: int, paint: Paint, ego: EgoMotion) -> list[tuple[Paint, Step]]:
        """The scans that odometry can carry to this one, oldest first."""
        if self._scans and stamp_ns <= self._scans[-1][0]:
            self._scans.clear()
        self._scans.append((stamp_ns, paint))
        while sum(len(old.value) for _, old in self._scans) - len(self._scans[0][1].value) > ENOUGH_CELLS:
            self._scans.popleft()
        earlier = [
            (old, step)
            for old_ns, old in self._scans
            if 0 < stamp_ns - old_ns <= ACCUMULATE_NS
            and (step := ego.step(old_ns, stamp_ns))
            and abs(step.shift_m) <= ACCUMULATE_M
        ]
        return [*earlier, (paint, STILL)]

    def _search(self, picture: np.ndarray, blur_m: float) -> tuple[Detection, ...]:
        found: list[Detection] = []
        ahead = (seed for seed in find_seeds(picture, self._grid) if seed.centre_m.real >= 0)
        unexplained = (seed for seed in ahead if not any(_covers(each, seed.centre_m) for each in found))
        for seed in islice(unexplained, MAX_SEEDS):  # Lazy, so a crossing found rules out its other seeds.
            if detection := crossing_of(seed, follow(picture, self._grid, seed), blur_m):
                found = _merged(found, detection)
        return tuple(found)

    def _view(self, picture: np.ndarray, road: Road) -> View | None:
        """The lane ahead is seen up to the first long gap: a vehicle's shadow, or rings too far apart."""
        side, first = int(LANE_M / 2 / CELL_M), int(-self._grid.corner_m.real / CELL_M)
        lane = picture[first:, self._grid.columns // 2 - side : self._grid.columns // 2 + side] != UNSEEN
        strips = lane.reshape(-1, 2 * BLOCK, 2 * side).any(axis=1)
        seen_m = (np.flatnonzero(strips.sum(axis=1) > side / 2) + 0.5) * 2 * BLOCK_M
        sample_m = subsample(road.points_m, 500)
        bearings_rad = np.angle(sample_m)
        right_rad, left_rad = np.clip([bearings_rad.min(), bearings_rad.max()], -math.pi / 2, math.pi / 2)
        if not len(seen_m):  # In a queue, only the road beside the vehicle ahead is seen.
            return View(0.0, 0.0) if right_rad < 0 < left_rad and sample_m.real.max() > LANE_M else None
        gaps = np.flatnonzero(np.diff(seen_m) > MAX_RING_GAP_M)
        far_m = seen_m[gaps[0] if len(gaps) else -1]
        return View(float(seen_m[0]), float(far_m), float(right_rad), float(left_rad))


def warm_up() -> None:
    """Compile the kernels, or load them from their cache, by finding a crossing on a flat road."""
    x_m, y_m = np.mgrid[4:20:0.2, -5:5:0.1].reshape(2, -1).astype(np.float32)
    intensity = np.where((np.abs(x_m - 12) < 2) & (y_m % 1 < 0.5), np.float32(5), np.float32(1))
    scan = Scan(0, "", np.stack([x_m, y_m, 0 * x_m], axis=1), intensity)
    LidarDetector("", LidarSettings()).observe(scan, np.eye(4), EgoMotion())


def _blur_m(scan: Scan, state: EgoState | None, oldest: Step) -> float:
    speed_mps = abs(state.velocity_mps) if state else ASSUMED_SPEED_MPS
    timing_s = UNTIMED_S if scan.time_s is None or state is None else TIMED_S
    return math.hypot(speed_mps * timing_s, ODOMETRY_ERROR * abs(oldest.shift_m))


def _merged(found: list[Detection], new: Detection) -> list[Detection]:
    """Add a detection. Where two seeds have led to one crossing, the wider and surer detection stays."""
    same = [old for old in found if _covers(old, _centre(new)) or _covers(new, _centre(old))]
    best = max([*same, new], key=lambda detection: detection.width_m * detection.score)
    return [*(old for old in found if old not in same), new] if best is new else found


def _centre(detection: Detection) -> complex:
    return sum(outline_of(detection)) / 4


def _covers(detection: Detection, point_m: complex) -> bool:
    normal, stripes = cmath.rect(1.0, detection.heading_rad), cmath.rect(1.0, detection.stripe_rad)
    offset_m = point_m - complex(detection.x_m, detection.y_m)
    sideways_m = (offset_m / stripes).imag / (normal / stripes).real
    inwards_m = (offset_m / normal).real
    within_depth = -MARGIN_M < inwards_m < detection.depth_m + MARGIN_M
    return within_depth and abs(sideways_m) < detection.width_m / 2 + MARGIN_M
