"""Paint on the road: crossings, and the markings that could be taken for one."""

import math
from dataclasses import dataclass

import numpy as np

from crosswalk_tracker.lab.simulation.spec import DriveSpec
from crosswalk_tracker.lab.simulation.street.road import LANE_M, PERIOD_M, Road

LINE_M = 0.14
DECOY_SPACING_M = PERIOD_M / 12
WHITE, YELLOW = (226, 230, 230, 105), (60, 190, 228, 85)

Paint = tuple[np.ndarray, tuple[int, ...]]  # N x 4 x 3 world points, and their colour.


@dataclass(frozen=True)
class Crossing:
    """A zebra crossing in the world frame."""

    outline: np.ndarray
    """4 x 3: the near edge from left to right, then the far edge from right to left."""
    stripes: np.ndarray
    """N x 4 x 3."""

    def is_near(self, x: float, margin_m: float) -> bool:
        along = self.outline[:, 0]
        apart = (x - along.mean() + PERIOD_M / 2) % PERIOD_M - PERIOD_M / 2
        return bool(abs(apart) < np.ptp(along) / 2 + margin_m)


def bar(back: float, front: float, right: float, left: float, skew: float = 0.0) -> np.ndarray:
    """A patch of paint along the road, whose ends move `skew` metres ahead for each metre to the left."""
    corners = ((back, left), (back, right), (front, right), (front, left))
    return np.array([(ahead + skew * side, side, 0.0) for ahead, side in corners])


def lay_crossing(road: Road, x: float, skew_deg: float, rng: np.random.Generator) -> Crossing:
    """Stripes from kerb to kerb, of a width, gap and depth that some country uses."""
    stripe_m, depth_m = rng.uniform(0.4, 0.6), rng.uniform(2.5, 5.0)
    period_m = stripe_m + rng.uniform(0.4, 0.8)
    count = int((2 * road.half_width_m * math.cos(road.heading(x)) - 0.4 - stripe_m) / period_m) + 1
    half_m = ((count - 1) * period_m + stripe_m) / 2
    skew = math.tan(math.radians(skew_deg))
    rights = np.arange(count) * period_m - half_m
    stripes = np.array([bar(0, depth_m, right, right + stripe_m, skew) for right in rights])
    return Crossing(road.place(bar(0, depth_m, -half_m, half_m, skew), x, 0), road.place(stripes, x, 0))


def lane_lines(road: Road, crossings: list[Crossing]) -> list[np.ndarray]:
    """Solid edges and dashed dividers, which stop short of each crossing, and its stop line."""
    paint = []
    piece_m = PERIOD_M / 72
    for piece in range(72):
        x = np.array([0, 0, 1, 1]) * piece_m + piece * piece_m
        if any(crossing.is_near(x.mean(), 3.0) for crossing in crossings):
            continue
        for line in range(road.lanes + 1):
            if line in (0, road.lanes) or piece % 3 == 0:
                y = road.centre_y(x) + road.lane_offset(line - 0.5) + np.array([1, -1, -1, 1]) * LINE_M / 2
                paint.append(np.column_stack([x, y, road.height(x)]))
    stop_line = bar(0, 0.35, road.lane_offset(-0.5), road.lane_offset((road.lanes + 1) // 2 - 0.5))
    return paint + [road.place(stop_line, each.outline[:, 0].min() - 2.5, 0) for each in crossings]


def arrow() -> list[np.ndarray]:
    head = np.array([(1, 0.35, 0), (1, -0.35, 0), (2.8, 0, 0), (2.8, 0, 0)])
    return [bar(-2.5, 1, -0.08, 0.08), head]


def lettering() -> list[np.ndarray]:
    """The word BUS in tall road letters, each a few strokes of a seven-segment digit."""
    strokes = {
        "top": (1.1, 1.4, 0, 0.55),
        "middle": (-0.15, 0.15, 0, 0.55),
        "bottom": (-1.4, -1.1, 0, 0.55),
        "upper_left": (0, 1.4, 0.42, 0.55),
        "lower_left": (-1.4, 0, 0.42, 0.55),
        "upper_right": (0, 1.4, 0, 0.13),
        "lower_right": (-1.4, 0, 0, 0.13),
    }
    left_out = ((), ("top", "middle"), ("lower_left", "upper_right"))
    return [
        bar(*stroke) + np.array([0, 0.55 - 0.82 * letter, 0])
        for letter, missing in enumerate(left_out)
        for name, stroke in strokes.items()
        if name not in missing
    ]


def hatching() -> list[np.ndarray]:
    """A lane closed off by diagonal bars between two lines."""
    half_m = LANE_M / 2 - 0.4
    bars = [bar(ahead, ahead + 0.6, -half_m, half_m, skew=1.0) for ahead in np.arange(-4.5, 4.5, 1.6)]
    return [*bars, *(bar(-6, 6, side - LINE_M / 2, side + LINE_M / 2) for side in (-half_m, half_m))]


def decoys(road: Road, crossings: list[Crossing], rng: np.random.Generator) -> list[np.ndarray]:
    """Arrows, words and hatched lanes, wherever there is no crossing."""
    paint: list[np.ndarray] = []
    for x in np.arange(0.5, 12) * DECOY_SPACING_M:
        if any(crossing.is_near(x, 10.0) for crossing in crossings):
            continue
        shape = (arrow, arrow, lettering, hatching)[rng.integers(4)]
        for lane in range(road.lanes) if shape is arrow else [int(rng.integers(road.lanes))]:
            paint.extend(road.place(np.array(shape()), x, road.lane_offset(lane)))
    return paint


def lay_markings(road: Road, spec: DriveSpec, rng: np.random.Generator) -> tuple[list[Crossing], list[Paint]]:
    """The crossings, and all paint in the order in which it is laid."""
    crossings = [lay_crossing(road, x, spec.skew_deg, rng) for x in sorted(spec.crossings_m)]
    paint = lane_lines(road, crossings) + (decoys(road, crossings, rng) if spec.decoys else [])
    stripes = [(crossing.stripes, YELLOW if spec.yellow else WHITE) for crossing in crossings]
    return crossings, [(np.array(paint).reshape(-1, 4, 3), WHITE), *stripes]
