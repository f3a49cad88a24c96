"""The drives, tables and conditions that are compared."""

from typing import NamedTuple

from crosswalk_tracker.core.observation import CAMERA_STAGES
from crosswalk_tracker.lab.simulation.spec import DriveSpec
from crosswalk_tracker.schedule.table import Row

ONE, STAGGERED, STAGED = ALLOCATIONS = ("one detector", "three, whole task per core", "three, stage per core")
CORES = 3
PAPER_TASK_MS, PAPER_GAIN = 15.0, 0.39
FAST_HZ, USUAL_HZ = 200.0, 30.0

KEPT_SHARES = (1.0, 0.3, 0.1, 0.03)
"""Detection is made intermittent by emptying frames at random, on top of the detector's own misses."""

FRESH_MS = 100.0
"""Our tracker bridges long gaps by odometry. A stricter count drops answers from frames older than this."""


class Scenario(NamedTuple):
    name: str
    camera_hz: float
    task_ms: float


def scenarios(measured_ms: float) -> list[Scenario]:
    return [
        Scenario("The paper's conditions", FAST_HZ, PAPER_TASK_MS),
        Scenario("An ordinary camera", USUAL_HZ, PAPER_TASK_MS),
        Scenario("This machine's task time", FAST_HZ, measured_ms),
    ]


def drive_spec(seed: int, camera_hz: float) -> DriveSpec:
    """An approach from 42 m with a camera alone. At 22 m the nose dips, and odometry does not report it."""
    return DriveSpec.varied(
        seed,
        duration_s=4.0,
        speed_kmh=36,
        crossings_m=(42,),
        bump_deg=2.5,
        bump_at_s=2.0,
        odometry="planar",
        camera_hz=camera_hz,
        jpeg=False,
        lidar_hz=0,
    )


def table(allocation: str, task_ms: float) -> dict[str, Row]:
    """The paper's tables for a task of this length. Its stages are taken to divide it evenly."""
    third_ms = max(round(task_ms / CORES, 1), 1.0)
    whole_ms = CORES * third_ms
    rows = {"tracker": Row(task="tracker", cpu=CORES, period_ms=5)}
    for cpu in range(1 if allocation == ONE else CORES):
        if allocation == STAGED:
            part = CAMERA_STAGES[cpu * len(CAMERA_STAGES) // CORES : (cpu + 1) * len(CAMERA_STAGES) // CORES]
            row = Row(task="camera", cpu=cpu, period_ms=third_ms, execution_ms=third_ms, stages=part)
        else:
            offset_ms = cpu * third_ms
            row = Row(task="camera", cpu=cpu, offset_ms=offset_ms, period_ms=whole_ms, execution_ms=whole_ms)
        rows[f"camera_{cpu}"] = row
    return rows
