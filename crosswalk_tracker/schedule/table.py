"""Rows of the schedule table, and the rules that make a table valid."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import Field, StringConstraints, model_validator

from crosswalk_tracker.core.observation import CAMERA_STAGES
from perception_io.errors import InputError, unknown_name
from perception_io.settings.group import Group

MAX_ROWS = 64
NS_PER_MS = 1_000_000
NAME = re.compile(r"[a-z][a-z0-9_]{0,30}")  # rows become ROS node names

TYPICAL_MS = {"camera": 3.0, "lidar": 5.0, "tracker": 0.3, "segmentation": 50.0}
"""Execution times of rows that state none. They are fixed so that a virtual run is repeatable."""

Name = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True)]


class Row(Group):
    """One worker: a task that starts in every slot `offset + k * period`, or whenever data arrives."""

    task: Literal["camera", "lidar", "tracker", "segmentation"] = Field(description="What the row runs.")
    sensor: Name = Field("", description="Whose data it takes; by default `camera` or `lidar`.")
    trigger: Literal["time", "event"] = Field("time", description="Start in slots, or when data arrives.")
    cpu: int | None = Field(None, ge=0, le=4095, description="CPU to pin the process to, from 0.")
    offset_ms: float = Field(0.0, ge=0, le=10_000, description="Start of the first slot after the epoch.")
    period_ms: float | None = Field(None, ge=1, le=10_000, description="Time between slots.")
    execution_ms: float | None = Field(
        None, ge=0.001, le=10_000, description="Task time on the virtual clock."
    )
    stages: tuple[Name, ...] = Field((), description="Camera stages that the row runs; by default all.")

    @model_validator(mode="before")
    @classmethod
    def _name_the_sensor(cls, values: Any) -> Any:
        if isinstance(values, dict) and not values.get("sensor"):
            task = str(values.get("task")).strip().lower()
            return values | {"sensor": {"camera": "camera", "tracker": ""}.get(task, "lidar")}
        return values

    @model_validator(mode="after")
    def _check(self) -> "Row":
        if self.trigger == "event":
            if self.period_ms is not None or self.offset_ms:
                raise InputError("an event row has no period_ms or offset_ms")
        elif self.period_ms is None:
            raise InputError("give period_ms, or 'trigger: event'")
        elif self.offset_ms >= self.period_ms:
            raise InputError(f"offset_ms ({self.offset_ms:g}) must be below period_ms ({self.period_ms:g})")
        if self.task == "tracker" and (self.trigger == "event" or self.sensor):
            raise InputError("the tracker needs a period_ms, and takes every sensor")
        if self.stages and self.task != "camera":
            raise InputError("only camera rows have stages")
        if self.stages:
            _check_stage_order(self.stages)
        return self

    @classmethod
    def on_arrival(cls, task: str, sensor: str, **others: object) -> "Row":
        return cls.model_validate({"task": task, "sensor": sensor, "trigger": "event", **others})

    @property
    def is_detector(self) -> bool:
        return self.task in ("camera", "lidar")

    @property
    def sensor_kind(self) -> str:
        return "camera" if self.task == "camera" else "lidar"

    @property
    def period_ns(self) -> int:
        """0 for an event row."""
        return round((self.period_ms or 0) * NS_PER_MS)

    @property
    def execution_ns(self) -> int:
        if self.execution_ms is not None:
            return round(self.execution_ms * NS_PER_MS)
        share = len(self.stages) / len(CAMERA_STAGES) if self.stages else 1
        return round(TYPICAL_MS[self.task] * share * NS_PER_MS)

    @property
    def first_stage(self) -> int:
        """Index of the first stage that the row runs. Rows that start at 0 take the sensor's messages."""
        return CAMERA_STAGES.index(self.stages[0]) if self.stages else 0

    @property
    def next_stage(self) -> int | None:
        """Index of the stage that the row hands its work to, or None if the row finishes it."""
        following = self.first_stage + len(self.stages)
        return following if self.stages and following < len(CAMERA_STAGES) else None

    def next_slot_ns(self, now_ns: int) -> int:
        """The earliest start at or after `now_ns`, both counted from the shared epoch."""
        if self.trigger == "event":
            return now_ns
        return now_ns + (round(self.offset_ms * NS_PER_MS) - now_ns) % self.period_ns


Table = Mapping[str, Row]


def check_table(table: Table) -> None:
    """Refuse a table that cannot give a distance."""
    if len(table) > MAX_ROWS:
        raise InputError(f"the table has {len(table)} rows; the limit is {MAX_ROWS}")
    kinds: dict[str, str] = {}
    for name, row in table.items():
        for word in (name, row.sensor or name):
            if not NAME.fullmatch(word):
                raise InputError(
                    f"{word!r}: a name is a letter, then up to 30 letters, digits or underscores"
                )
        if row.sensor and kinds.setdefault(row.sensor, row.sensor_kind) != row.sensor_kind:
            raise InputError(f"sensor {row.sensor!r} is used both as a camera and as a LiDAR")
    tasks = [row.task for row in table.values()]
    if tasks.count("tracker") != 1:
        raise InputError(f"the table needs exactly one tracker row, and has {tasks.count('tracker')}")
    if not any(row.is_detector for row in table.values()):
        raise InputError("the table needs a camera or a lidar row")
    _check_hand_overs({name: row for name, row in table.items() if row.task == "camera"})


def _check_stage_order(stages: tuple[str, ...]) -> None:
    for stage in stages:
        if stage not in CAMERA_STAGES:
            raise unknown_name("stage", stage, CAMERA_STAGES)
    first = CAMERA_STAGES.index(stages[0])
    if stages != CAMERA_STAGES[first : first + len(stages)]:
        raise InputError(f"stages must follow each other in the order {', '.join(CAMERA_STAGES)}")


def _check_hand_overs(cameras: Table) -> None:
    taken = {(row.sensor, row.first_stage) for row in cameras.values()}
    handed = {(row.sensor, row.next_stage) for row in cameras.values()}
    for name, row in cameras.items():
        if row.next_stage is not None and (row.sensor, row.next_stage) not in taken:
            raise InputError(f"no row takes over from {name} at stage {CAMERA_STAGES[row.next_stage]!r}")
        if row.first_stage and (row.sensor, row.first_stage) not in handed:
            raise InputError(f"no row hands over to {name} at stage {row.stages[0]!r}")
