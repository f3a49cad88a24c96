"""What a task knows besides its own message. Live workers and the virtual clock feed it the same records."""

from typing import Any

import numpy as np

from crosswalk_tracker.core.ego import EgoMotion
from crosswalk_tracker.core.observation import Observation, RoadPlane
from crosswalk_tracker.pipeline.outputs.detections import decode_detections
from crosswalk_tracker.pipeline.outputs.topics import DETECTIONS, labelled_points
from crosswalk_tracker.pipeline.rig import Rig
from crosswalk_tracker.pipeline.settings import Settings
from perception_io.clouds import cloud_records, decode_cloud
from perception_io.messages.readings import Scan
from perception_io.messages.topics import CAMERA_INFO, MOTION_TYPES, TF_MESSAGE
from perception_io.recordings.source import RecordLike

ROAD_LABELS = (40, 60)  # SemanticKITTI's road and lane marking


class VehicleState:
    def __init__(self, settings: Settings) -> None:
        self.rig = Rig(settings)
        self.ego = EgoMotion()
        self.road: RoadPlane | None = None
        """The newest plane from any LiDAR."""
        self.road_points: dict[str, Scan] = {}
        """For each LiDAR, the points that segmentation last labelled as road."""
        self._labelled_sensors = {labelled_points(name).topic: name for name in settings.sensor_kinds()}

    @property
    def settings(self) -> Settings:
        """A live worker fills in the rig's topics as it discovers them."""
        return self.rig.settings

    def add(self, record: RecordLike) -> None:
        """Take in odometry, transforms, calibration, detections or labels, or raise `InputError`."""
        if record.type in MOTION_TYPES and self.settings.odometry_topic in ("", record.topic):
            self.ego.add(self.rig.base_motion(record.message()))
        elif record.type == TF_MESSAGE:
            self.rig.add_transforms(record.message())
        elif record.type == CAMERA_INFO:
            for name, sensor in self.settings.sensors.items():
                if record.topic == sensor.info_topic:
                    self.rig.add_camera_info(name, record.message())
        elif record.topic == DETECTIONS.topic:
            self.add_observation(decode_detections(record.message(), self.settings.tracked_sensors()))
        elif record.topic in self._labelled_sensors:
            self._add_labels(self._labelled_sensors[record.topic], record.message())

    def add_observation(self, observation: Observation) -> None:
        """Take in what one detector has measured for the others."""
        self.road = observation.road or self.road

    def _add_labels(self, sensor: str, cloud: Any) -> None:
        scan, is_road = decode_cloud(cloud), np.isin(cloud_records(cloud)["label"].ravel(), ROAD_LABELS)
        stamp_ns = scan.stamp_ns + self.settings.sensor(sensor).time_offset_ns
        self.road_points[sensor] = Scan(stamp_ns, scan.frame_id, scan.xyz[is_road])
