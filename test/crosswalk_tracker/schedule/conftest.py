import pytest

from crosswalk_tracker.core.observation import CAMERA_STAGES
from crosswalk_tracker.schedule.table import Row


@pytest.fixture
def table():
    """A 5 ms tracker, and camera rows from dicts."""

    def table(*rows):
        cameras = {f"camera_{index}": Row(task="camera", **row) for index, row in enumerate(rows)}
        return cameras | {"tracker": Row(task="tracker", period_ms=5)}

    return table


@pytest.fixture
def whole_tasks(table):
    return table(
        *({"cpu": cpu, "offset_ms": 5 * cpu, "period_ms": 15, "execution_ms": 15} for cpu in range(3))
    )


@pytest.fixture
def staged(table):
    stages = CAMERA_STAGES
    parts = stages[:1], stages[1:2], stages[2:]
    return table(*({"cpu": cpu, "period_ms": 5, "execution_ms": 5, "stages": parts[cpu]} for cpu in range(3)))
