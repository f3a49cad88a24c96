"""Every setting of the node graph, and the one way to load them."""

from collections.abc import Iterable
from pathlib import Path

from pydantic import Field, field_validator, model_validator

from crosswalk_tracker.camera.settings import CameraSettings
from crosswalk_tracker.lidar.settings import LidarSettings
from crosswalk_tracker.pipeline.sensor_settings import Sensor
from crosswalk_tracker.schedule.table import Row, check_table
from crosswalk_tracker.tracking.settings import TrackerSettings
from perception_io.errors import InputError, unknown_name
from perception_io.settings.group import Group
from perception_io.settings.parameters import load_settings, read_parameters
from perception_io.settings.realtime import RealtimeSettings
from spvnas_pipeline.settings import SegmentationSettings

CONFIG = Path(__file__).parents[1] / "config"


class Settings(Group):
    base_frame: str = Field("base_link", min_length=1, description="The vehicle's frame: x forward, z up.")
    front_offset_m: float = Field(
        0.0, ge=-5, le=30, description="From the base frame to the front bumper, where distances start."
    )
    odometry_topic: str = Field(
        "", description="Odometry or TwistStamped topic. In a bag it is found by type."
    )
    use_sim_time: bool = Field(False, description="Follow /clock.")
    schedule: dict[str, Row]
    sensors: dict[str, Sensor] = {}  # noqa: RUF012 - pydantic copies defaults
    camera: CameraSettings = CameraSettings()
    lidar: LidarSettings = LidarSettings()
    tracker: TrackerSettings = TrackerSettings()
    segmentation: SegmentationSettings = SegmentationSettings()
    realtime: RealtimeSettings = RealtimeSettings()

    @field_validator("schedule")
    @classmethod
    def _check_schedule(cls, table: dict[str, Row]) -> dict[str, Row]:
        check_table(table)
        return table

    @model_validator(mode="after")
    def _check_sensor_names(self) -> "Settings":
        # The default names always pass, so that one vehicle file serves a camera-only table too.
        known = {"camera", "lidar", *self.sensor_kinds()}
        for name in self.sensors:
            if name not in known:
                raise unknown_name("sensor", name, known)
        return self

    def sensor_kinds(self) -> dict[str, str]:
        """`camera` or `lidar`, for each sensor that the table names."""
        return {row.sensor: row.sensor_kind for row in self.schedule.values() if row.sensor}

    def sensors_of(self, *tasks: str) -> list[str]:
        """Those that have a row for one of these tasks, in alphabetical order."""
        return sorted({row.sensor for row in self.schedule.values() if row.task in tasks})

    def tracked_sensors(self) -> list[str]:
        """Those that have a detector, in the order in which detections and tracks number them."""
        return self.sensors_of("camera", "lidar")

    def sensor(self, name: str) -> Sensor:
        return self.sensors.get(name) or Sensor()

    def with_sensor(self, name: str, **changes: object) -> "Settings":
        """A copy in which some of one sensor's settings differ."""
        sensors = self.sensors | {name: self.sensor(name).model_copy(update=changes)}
        return self.model_copy(update={"sensors": sensors})

    @property
    def tracker_row(self) -> Row:
        return next(row for row in self.schedule.values() if row.task == "tracker")


def load(params: Path | None = None, schedule: Path | None = None, overrides: Iterable[str] = ()) -> Settings:
    """The default table, then the parameter file, the schedule file and `key=value` overrides."""
    if schedule and not any(name.startswith("schedule.") for name in read_parameters(schedule)):
        raise InputError(f"{schedule} has no rows under 'schedule:'")
    files = [path for path in (CONFIG / "schedule.yaml", params, schedule) if path]
    return load_settings(Settings, files, overrides, whole=["schedule"])
