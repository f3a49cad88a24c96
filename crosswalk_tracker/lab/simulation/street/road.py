"""The shape of the street, and where rays meet it.

The street runs along the world's x axis and repeats, so a drive of any length needs the same memory.
A place on it is x and `offset`, the distance along y from the centre line.
"""

import math

import numpy as np

from crosswalk_tracker.lab.simulation.spec import DriveSpec
from perception_io.jit import kernel

PERIOD_M = 204.8
WAVENUMBER = 2 * math.pi / PERIOD_M
KNOTS = 1024
LANE_M = 3.4
KERB_M = 0.13
PAVEMENT_M = 2.8
SIGHT_M = 170.0  # Haze hides everything beyond this, and so the street's repetition.


class Road:
    """A centre line and a height profile, each a sine wave, on a constant grade."""

    def __init__(self, spec: DriveSpec, rng: np.random.Generator) -> None:
        self.grade = spec.grade
        self.lanes = spec.lanes
        self.half_width_m = spec.lanes * LANE_M / 2 + 0.3
        self.own_lane = int(rng.integers((spec.lanes + 1) // 2))
        self._bend_m = spec.curvature_per_m / WAVENUMBER**2
        self._hill_m = spec.hills / WAVENUMBER
        self._bend_phase, self._hill_phase = rng.uniform(0, 2 * math.pi, 2)
        x = np.arange(KNOTS + 1) * (PERIOD_M / KNOTS)
        table = np.column_stack([self.centre_y(x), self.height(x) - self.grade * x])
        self.shape = (table, self.grade, spec.hills * WAVENUMBER + 1e-7)
        """For the kernels: both waves as a table, the grade, and the greatest vertical curvature."""

    def centre_y(self, x: np.ndarray | float) -> np.ndarray:
        return self._bend_m * np.sin(WAVENUMBER * x + self._bend_phase)

    def heading(self, x: np.ndarray | float) -> np.ndarray:
        return np.arctan(self._bend_m * WAVENUMBER * np.cos(WAVENUMBER * x + self._bend_phase))

    def height(self, x: np.ndarray | float) -> np.ndarray:
        return self.grade * x + self._hill_m * np.sin(WAVENUMBER * x + self._hill_phase)

    def slope(self, x: np.ndarray | float) -> np.ndarray:
        return self.grade + self._hill_m * WAVENUMBER * np.cos(WAVENUMBER * x + self._hill_phase)

    def lane_offset(self, lane: float) -> float:
        """The middle of a lane, counted from the right."""
        return (lane - (self.lanes - 1) / 2) * LANE_M

    def place(self, local: np.ndarray, x: float, offset: float) -> np.ndarray:
        """World points for (..., 3) points given as ahead, left and above the road from a place on it."""
        cos, sin = math.cos(self.heading(x)), math.sin(self.heading(x))
        world_x = x + cos * local[..., 0] - sin * local[..., 1]
        world_y = self.centre_y(x) + offset + sin * local[..., 0] + cos * local[..., 1]
        return np.stack([world_x, world_y, self.height(world_x) + local[..., 2]], axis=-1)


@kernel(fastmath=True, inline="always")
def wave_at(table: np.ndarray, column: int, x: float) -> tuple[float, float]:
    """The value and slope of the centre line (column 0) or the hills (column 1)."""
    position = x * (KNOTS / PERIOD_M)
    whole = math.floor(position)
    knot = whole & (KNOTS - 1)
    rise = table[knot + 1, column] - table[knot, column]
    return table[knot, column] + rise * (position - whole), rise * (KNOTS / PERIOD_M)


@kernel(fastmath=True)
def ground_range(shape: tuple, x: float, z: float, along_x: float, along_z: float) -> float:
    """How far a ray from (x, z) travels to the road; `SIGHT_M` or more if it misses.

    Each step is the shortest in which the road could curve up to the ray, so no crest is skipped.
    """
    table, grade, curvature = shape
    bend = curvature * (along_x * along_x + 1e-3)
    reach = 0.0
    while reach < SIGHT_M:
        here = x + along_x * reach
        hill, hill_slope = wave_at(table, 1, here)
        gap = max(z + along_z * reach - grade * here - hill, 0.0)
        climb = along_z - (grade + hill_slope) * along_x
        step = (climb + math.sqrt(climb * climb + 2 * bend * gap)) / bend
        reach += step
        if bend * step * step < 2e-4:
            break
    return reach
