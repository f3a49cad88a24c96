"""A spinning LiDAR on the roof. Each column of beams is fired at one bearing, from one pose."""

import math

import numpy as np

from crosswalk_tracker.lab.simulation.spec import DriveSpec
from crosswalk_tracker.lab.simulation.street.raster import squeeze
from crosswalk_tracker.lab.simulation.street.road import KERB_M, PERIOD_M, SIGHT_M, ground_range, wave_at
from crosswalk_tracker.lab.simulation.street.scenery import DECAL
from crosswalk_tracker.lab.simulation.street.texture import sample, texel_of
from crosswalk_tracker.lab.simulation.street.world import World
from crosswalk_tracker.lab.simulation.vehicle import Vehicle, pose
from perception_io.jit import kernel

COLUMNS_A_TURN = 2048
COLUMN_RAD = 2 * math.pi / COLUMNS_A_TURN
RANGE_M, RANGE_SIGMA_M = 100.0, 0.015
FAINTEST_ECHO = 25 / 55.0**2  # Reflectance over range squared: asphalt fades out at 55 m, and paint later.
GAIN_SIGMA, ECHO_SIGMA, INTENSITY_SIGMA = 0.08, 0.15, 1.5  # Shares for each beam and return, then counts.


def elevations_rad(beams: np.ndarray, count: int) -> np.ndarray:
    """Sixteen beams are spread evenly; more are packed closest at the horizon, as makers do."""
    share = beams / (count - 1)
    if count < 32:
        return np.radians(30 * share - 15)
    level = 1.62 * share - 1
    return np.radians(-1.5 + 23.5 * (0.35 * level + 0.65 * level**3))


class Lidar:
    def __init__(self, spec: DriveSpec, world: World, rng: np.random.Generator) -> None:
        self.base_from_sensor = pose((0, 0, rng.uniform(1.7, 2.0)), *np.radians(rng.uniform(-0.7, 0.7, 3)))
        columns = round(COLUMNS_A_TURN * spec.sector_deg / 360)
        moving = spec.point_times and spec.lidar_hz
        self.sweep_s = columns / COLUMNS_A_TURN / spec.lidar_hz if moving else 0.0
        self._times_s = np.arange(columns) / columns * self.sweep_s
        self._bearings = ((columns - 1) / 2 - np.arange(columns)) * COLUMN_RAD  # Clockwise.
        scatter = rng.uniform(-0.5, 0.5, (2 * columns, spec.beams)) * spec.ringless
        elevations = elevations_rad(np.arange(spec.beams) + scatter, spec.beams)
        self._level, self._rise = np.cos(elevations).astype(np.float32), np.sin(elevations).astype(np.float32)
        self._gains = rng.normal(1, GAIN_SIGMA, spec.beams)
        self._noise = rng.standard_normal((2 * columns * spec.beams, 3), np.float32)
        self._world = world

    def scan(self, vehicle: Vehicle, time_s: float, rng: np.random.Generator) -> np.ndarray:
        """N x 5 float32: x, y, z, intensity from 0 to 255, and seconds since `time_s`."""
        world, columns = self._world, len(self._bearings)
        if self.sweep_s:
            poses = vehicle.world_from_base(time_s + self._times_s) @ self.base_from_sensor
        else:
            poses = np.tile(vehicle.world_from_base(time_s) @ self.base_from_sensor, (columns, 1, 1))
        bearings = self._bearings + rng.uniform(-0.5, 0.5) * COLUMN_RAD
        first = rng.integers(columns)
        level, rise = self._level[first : first + columns], self._rise[first : first + columns]
        cos, sin = (f(bearings, dtype=np.float32)[:, None] for f in (np.cos, np.sin))
        rays = (level * cos, level * sin, rise)

        hits = np.empty_like(level), np.empty_like(level)  # The range and reflectance of each ray.
        _hit_ground(hits, rays, poses, world.road.shape, world.road.half_width_m, world.texture)
        shifts = np.round((poses[0, 0, 3] - world.scenery.anchors[:, 0]) / PERIOD_M) * PERIOD_M
        _hit_scenery(hits, rays, poses, bearings[0], (*world.scenery[:3], shifts, world.road.grade))
        return _echoes(hits, rays, self._times_s, self._gains, self._noise[rng.integers(level.size) :])


@kernel(fastmath=True)
def _hit_ground(
    hits: tuple, rays: tuple, poses: np.ndarray, shape: tuple, half_width_m: float, ripmap: np.ndarray
) -> None:
    ranges, reflectance = hits
    for column in range(ranges.shape[0]):
        at = poses[column]
        x, y, z = at[0, 3], at[1, 3], at[2, 3]
        for beam in range(ranges.shape[1]):
            ahead, left, up = rays[0][column, beam], rays[1][column, beam], rays[2][column, beam]
            along_x = at[0, 0] * ahead + at[0, 1] * left + at[0, 2] * up
            along_y = at[1, 0] * ahead + at[1, 1] * left + at[1, 2] * up
            along_z = at[2, 0] * ahead + at[2, 1] * left + at[2, 2] * up
            reach = ground_range(shape, x, z, along_x, along_z)
            ranges[column, beam], reflectance[column, beam] = reach, 0.0
            if reach >= SIGHT_M:
                continue
            offset = y + along_y * reach - wave_at(shape[0], 0, x + along_x * reach)[0]
            if abs(offset) > half_width_m:  # It meets the raised pavement, or else the kerb's face.
                early = ground_range(shape, x, z - KERB_M, along_x, along_z)
                early_offset = y + along_y * early - wave_at(shape[0], 0, x + along_x * early)[0]
                share = 0.0
                if abs(early_offset) < half_width_m:
                    share = (math.copysign(half_width_m, offset) - early_offset) / (offset - early_offset)
                reach = early + share * (reach - early)
                offset = early_offset + share * (offset - early_offset)
            row, across = texel_of(x + along_x * reach, offset)
            spot = int(reach > 15) + int(reach > 30)  # The beam widens, and grazes more road.
            ranges[column, beam] = reach
            reflectance[column, beam] = squeeze(sample(ripmap, row, across, 1 + spot, 1 + spot // 2)) >> 24


@kernel(fastmath=True, inline="always")
def _cross(a: np.ndarray, b: np.ndarray) -> tuple[float, float, float]:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@kernel(fastmath=True)
def _hit_scenery(hits: tuple, rays: tuple, poses: np.ndarray, first_bearing: float, scenery: tuple) -> None:
    (ranges, reflectance), (quads, colours, kinds, shifts, grade) = hits, scenery
    columns, beams = ranges.shape
    seen, fired, sides = np.empty((4, 3)), np.empty(4), np.empty((5, 3), np.float32)
    for quad in range(len(quads)):
        if kinds[quad] == DECAL:
            continue
        column = columns // 2
        for step in range(5):  # Step 0 only finds the column that hits the quad, and so the sensor's pose.
            i, at = max(step - 1, 0), poses[column]
            x = quads[quad, i, 0] + shifts[quad] - at[0, 3]
            y, z = quads[quad, i, 1] - at[1, 3], quads[quad, i, 2] + grade * shifts[quad] - at[2, 3]
            for axis in range(3):
                seen[i, axis] = at[0, axis] * x + at[1, axis] * y + at[2, axis] * z
            fired[i] = (first_bearing - math.atan2(seen[i, 1], seen[i, 0])) / COLUMN_RAD
            if step == 0:
                column = min(max(int(fired[0]), 0), columns - 1)

        low = high = fired[0]
        sides[4, 0] = sides[4, 1] = sides[4, 2] = 0
        for i in range(4):
            turn = (fired[i] - fired[0] + COLUMNS_A_TURN / 2) % COLUMNS_A_TURN - COLUMNS_A_TURN / 2
            low, high = min(low, fired[0] + turn), max(high, fired[0] + turn)
            sides[i, 0], sides[i, 1], sides[i, 2] = _cross(seen[i], seen[(i + 1) % 4])
            for axis in range(3):
                sides[4, axis] += sides[i, axis]  # The edges' planes sum to the quad's normal.
        depth = np.float32(sides[4, 0] * seen[0, 0] + sides[4, 1] * seen[0, 1] + sides[4, 2] * seen[0, 2])
        bright = np.float32(colours[quad] >> 24)
        for unwrapped in range(math.ceil(low), math.floor(high) + 1):
            column = unwrapped % COLUMNS_A_TURN
            for beam in range(beams if column < columns else 0):
                ahead, left, up = rays[0][column, beam], rays[1][column, beam], rays[2][column, beam]
                inside = True
                for i in range(4):
                    inside &= (sides[i, 0] * ahead + sides[i, 1] * left + sides[i, 2] * up) * depth > 0
                reach = depth / (sides[4, 0] * ahead + sides[4, 1] * left + sides[4, 2] * up)
                if inside & (reach < ranges[column, beam]):
                    ranges[column, beam], reflectance[column, beam] = reach, bright


@kernel(fastmath=True)
def _echoes(
    hits: tuple, rays: tuple, times_s: np.ndarray, gains: np.ndarray, noise: np.ndarray
) -> np.ndarray:
    """The returns that are strong enough, as an uncalibrated receiver reports them."""
    ranges, reflectance = hits
    columns, beams = ranges.shape
    points, count = np.empty((columns * beams, 5), np.float32), 0
    for column in range(columns):
        for beam in range(beams):
            reach, ray = ranges[column, beam], column * beams + beam
            echo = reflectance[column, beam] * gains[beam] * (1 + ECHO_SIGMA * noise[ray, 0])
            if reach < RANGE_M and echo > FAINTEST_ECHO * reach * reach:
                measured = reach + RANGE_SIGMA_M * noise[ray, 1]
                points[count, 0] = rays[0][column, beam] * measured
                points[count, 1] = rays[1][column, beam] * measured
                points[count, 2] = rays[2][column, beam] * measured
                intensity = echo / (0.8 + reach / 50) + INTENSITY_SIGMA * noise[ray, 2]
                points[count, 3] = min(max(int(intensity), 0), 255)
                points[count, 4] = times_s[column]
                count += 1
    return points[:count]
