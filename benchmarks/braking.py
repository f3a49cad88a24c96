"""A generated vehicle brakes on `path_distance`, and must stop its bumper 0 to 1 m before the edge."""

import math
from functools import partial

import numpy as np
from generated import conditions, events, parser, seeds_and_conditions

from crosswalk_tracker.lab.simulation.drive import START_NS, Drive
from crosswalk_tracker.lab.simulation.spec import DriveSpec
from crosswalk_tracker.lab.simulation.vehicle import BRAKE_LAG_S
from crosswalk_tracker.tracking.estimate import Estimate
from perception_io.batch.pool import map_jobs
from perception_io.console import progress

BUMPER_M, WIDTH_M = 2.3, 1.9
AIM_M = 0.5
LEAST_MPS2, BEGIN_MPS2, MOST_MPS2 = 0.3, 3.0, 4.0
RUN_UP_S = 2.0  # Driven before braking is due.


def brake_mps2(distance_m, speed_mps, present_mps2):
    """It remembers no distance: "clear" releases the brake, and "blind" leaves it as it is."""
    if not math.isfinite(distance_m):
        return present_mps2 if math.isnan(distance_m) else 0.0
    needed_mps2 = speed_mps**2 / (2 * max(distance_m - AIM_M - speed_mps * BRAKE_LAG_S, 1e-6))
    return min(max(needed_mps2, LEAST_MPS2), MOST_MPS2) if present_mps2 or needed_mps2 >= BEGIN_MPS2 else 0.0


def gap_m(drive, time_s):
    """From the nearer corner of the bumper to the near edge; negative beyond it."""
    corners = np.c_[drive.world.crossings[0].outline[:2], np.ones(2)]
    (left_x, right_x), (left_y, right_y) = np.linalg.solve(drive.vehicle.world_from_base(time_s), corners.T)[
        :2
    ]
    lean = (left_x - right_x) / (left_y - right_y)
    return left_x - lean * left_y - abs(lean) * WIDTH_M / 2 - BUMPER_M


def brake_once(fixed, speed_kmh, seed):
    """The final gap, and the gap at which the crossing was first reported."""
    speed_mps = speed_kmh / 3.6
    start_m = BUMPER_M + AIM_M + speed_mps * (RUN_UP_S + BRAKE_LAG_S) + speed_mps**2 / (2 * BEGIN_MPS2)
    scene = {"speed_kmh": speed_kmh, "crossings_m": (start_m,), "duration_s": 30, "pitching_deg": 1}
    drive = Drive(seed, DriveSpec.varied(seed, **scene | fixed))
    vehicle, first_m = drive.vehicle, math.nan
    for estimate in (event for event in events(drive, BUMPER_M) if isinstance(event, Estimate)):
        time_s = (estimate.stamp_ns - START_NS) / 1e9
        vehicle.brake_mps2 = brake_mps2(estimate.path_distance_m, vehicle.speed_mps, vehicle.brake_mps2)
        if math.isnan(first_m) and math.isfinite(estimate.path_distance_m):
            first_m = gap_m(drive, time_s)
        if not vehicle.speed_mps or vehicle.state(time_s)[0][0] > start_m + 10:
            break
    return gap_m(drive, time_s + 0.1), first_m, conditions(drive.spec)


def main():
    options = parser(__doc__, count=100)
    options.add_argument("--speeds", type=float, nargs="+", default=[30, 50], metavar="KMH")
    options.add_argument("--until-failure", action="store_true", help="end a speed at its first failure")
    arguments = options.parse_args()
    seeds, fixed = seeds_and_conditions(arguments)
    for speed_kmh in arguments.speeds:
        runs = map_jobs(partial(brake_once, fixed, speed_kmh), seeds, arguments.workers)
        gaps_m, passed = [], 0
        for seed, (gap, first_m, how) in zip(
            seeds, progress(runs, f"{speed_kmh:g} km/h", len(seeds)), strict=True
        ):
            gaps_m.append(gap)
            if 0 <= gap <= 1:
                passed += 1
                continue
            print(f"seed {seed}: gap {gap:.2f} m, first reported at {first_m:.1f} m ({how})", flush=True)
            if arguments.until_failure:
                break
        least, median, most = np.percentile(gaps_m, (0, 50, 100))
        print(
            f"{speed_kmh:g} km/h: {passed} of {len(gaps_m)} stopped within 1 m before the edge; "
            f"gaps from {least:.2f} to {most:.2f} m, median {median:.2f} m",
            flush=True,
        )


if __name__ == "__main__":
    main()
