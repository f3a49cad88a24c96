"""A generated drive, read like a bag: each message is made when it is asked for."""

import heapq
import math
from collections.abc import Callable, Collection, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from crosswalk_tracker.lab.simulation.sensors.camera import Camera
from crosswalk_tracker.lab.simulation.sensors.lidar import Lidar
from crosswalk_tracker.lab.simulation.sensors.odometry import Odometer
from crosswalk_tracker.lab.simulation.spec import DriveSpec
from crosswalk_tracker.lab.simulation.street.world import World
from crosswalk_tracker.lab.simulation.truth import Sighting, Truth, write_truth
from crosswalk_tracker.lab.simulation.vehicle import Vehicle, quaternion
from perception_io.clouds import cloud_fields
from perception_io.console import progress
from perception_io.errors import InputError
from perception_io.messages import conversion as messages
from perception_io.messages import topics
from perception_io.messages.conversion import MadeRecord, header, xyz
from perception_io.outputs import replacing
from perception_io.recordings.bag_writer import BagWriter
from perception_io.recordings.source import Topic
from perception_io.settings.parameters import dump_settings

START_NS = 1_800_000_000 * 10**9
ODOMETRY_HZ = 50.0
CAMERA_DELAY_S, LIDAR_DELAY_S, ODOMETRY_DELAY_S = 0.02, 0.06, 0.002
JPEG_QUALITY = 85
SPEC_FILE = "generated.yaml"
RECORDING_FILES = ("metadata.yaml", "distances.csv", "crosswalks.json")
POINT = np.dtype([(name, np.float32) for name in ("x", "y", "z", "intensity", "time")])


class _Stream(NamedTuple):
    type: str
    stamps_ns: range
    delay_s: float
    make: Callable[[int], dict[str, Any]]

    def arrivals(self, rank: int) -> Iterator[tuple[int, int, int]]:
        """Each message's time of arrival, then `rank` to break ties, then its stamp."""
        return ((stamp_ns + round(self.delay_s * 1e9), rank, stamp_ns) for stamp_ns in self.stamps_ns)


class Drive:
    """The same seed and spec always give the same messages.

    For a closed loop, set `vehicle.brake_mps2` between two messages.
    """

    def __init__(self, seed: int = 0, spec: DriveSpec | None = None) -> None:
        self.seed, self.spec = seed, spec or DriveSpec()
        self.world = World(self.spec, self._rng(0))
        self.vehicle = Vehicle(self.spec, self.world.road, self._rng(1))
        self.camera = Camera(self.spec, self.world, self._rng(2))
        self.lidar = Lidar(self.spec, self.world, self._rng(3))
        self._truth = Truth(self.world, self.vehicle)
        self.topics = {name: Topic(name, s.type, len(s.stamps_ns)) for name, s in self._streams().items()}
        self.types = {name: topic.type for name, topic in self.topics.items()}
        self.problems: list[str] = []

    def messages(self, topics: Collection[str] | None = None) -> Iterator[MadeRecord]:
        """The messages of these topics, or of all, in order of arrival."""
        streams = [item for item in self._streams().items() if topics is None or item[0] in topics]
        arrivals = [stream.arrivals(index) for index, (_, stream) in enumerate(streams)]
        for arrival_ns, index, stamp_ns in heapq.merge(*arrivals):
            name, stream = streams[index]
            yield MadeRecord(name, stream.type, arrival_ns, stream.make(stamp_ns))

    def sightings(self, stamp_ns: int) -> list[Sighting]:
        """The exact distance to each crossing."""
        return list(self._truth.sightings(_seconds(stamp_ns)))

    def truth(self, stamp_ns: int) -> float:
        """Metres along +x from the base frame's origin to the first crossing: 0 on it, infinite if none."""
        return min((sighting.ahead_m for sighting in self.sightings(stamp_ns)), default=math.inf)

    @property
    def scored_stamps_ns(self) -> range:
        """Those of the scans, or of the pictures if there is no LiDAR."""
        return self._stamps(self.spec.lidar_hz or self.spec.camera_hz)

    def picture(self, stamp_ns: int) -> np.ndarray:
        """What the camera sees, as BGR."""
        return self.camera.render(self.vehicle.world_from_base(_seconds(stamp_ns)), self._rng(4, stamp_ns))

    def points(self, stamp_ns: int) -> np.ndarray:
        """What the LiDAR sees, as N x 5: x, y, z, intensity and time."""
        return self.lidar.scan(self.vehicle, _seconds(stamp_ns), self._rng(5, stamp_ns))

    def write(self, folder: Path) -> None:
        """An MCAP bag, with the truth and the spec beside it. It replaces only another generated drive."""
        if not (folder / SPEC_FILE).exists() and any((folder / name).exists() for name in RECORDING_FILES):
            raise InputError(f"{folder} holds a recording that was not generated; choose another folder")
        total = sum(topic.count for topic in self.topics.values())
        with replacing(folder) as temporary:
            with BagWriter(temporary, "mcap") as bag:
                for record in progress(self.messages(), "Generating the drive", total):
                    bag.write(record.topic, record.type, record.arrival_ns, record.fields)
            (temporary / SPEC_FILE).write_text(f"# seed {self.seed}\n{dump_settings(self.spec)}")
            sightings = ((ns, seen) for ns in self.scored_stamps_ns for seen in self.sightings(ns))
            write_truth(temporary, sightings)

    def _rng(self, *purpose: int) -> np.random.Generator:
        """A stream of its own for each part, so that changing one sensor leaves the rest as it was."""
        return np.random.default_rng((self.seed, *purpose))

    def _stamps(self, rate_hz: float, beyond_s: float = 0.0) -> range:
        end_ns = START_NS + round((self.spec.duration_s + beyond_s) * 1e9)
        return range(START_NS, end_ns, math.ceil(1e9 / rate_hz)) if rate_hz else range(0)

    def _streams(self) -> dict[str, _Stream]:
        """By topic. Made anew for each reading of the drive, since the odometer keeps state."""
        spec, lidar_delay_s = self.spec, max(LIDAR_DELAY_S, self.lidar.sweep_s + 0.01)
        frames, scans = self._stamps(spec.camera_hz), self._stamps(spec.lidar_hz)
        motions = self._stamps(ODOMETRY_HZ * (spec.odometry != "none"), lidar_delay_s)
        motion = partial(self._motion, Odometer(self.vehicle, spec.odometry != "full", self._rng(6)))
        twist_only = spec.odometry == "twist"
        motion_topic, motion_type = ("/twist", topics.TWIST) if twist_only else ("/odom", topics.ODOMETRY)
        image_topic, image_type = ("/camera/image_raw", topics.IMAGE)
        if spec.jpeg:
            image_topic, image_type = f"{image_topic}/compressed", topics.COMPRESSED_IMAGE
        streams = {
            topics.TF_STATIC: _Stream(topics.TF_MESSAGE, range(START_NS, START_NS + 1), 0, self._mounts),
            motion_topic: _Stream(motion_type, motions, ODOMETRY_DELAY_S, motion),
            "/camera/camera_info": _Stream(topics.CAMERA_INFO, frames, CAMERA_DELAY_S, self._camera_info),
            image_topic: _Stream(image_type, frames, CAMERA_DELAY_S, self._image),
            "/lidar/points": _Stream(topics.POINT_CLOUD, scans, lidar_delay_s, self._cloud),
        }
        return {name: stream for name, stream in streams.items() if stream.stamps_ns}

    def _mounts(self, stamp_ns: int) -> dict[str, Any]:
        mounts = {"camera_optical": self.camera.base_from_sensor, "lidar": self.lidar.base_from_sensor}
        transforms = [
            (header(stamp_ns, "base_link"), name, (xyz(mount[:3, 3]), quaternion(mount)))
            for name, mount in mounts.items()
        ]
        return {"transforms": transforms}

    def _motion(self, odometer: Odometer, stamp_ns: int) -> dict[str, Any]:
        odom_from_base, linear, angular = odometer.read(_seconds(stamp_ns))
        twist = {"linear": xyz(linear), "angular": xyz(angular)}
        if self.spec.odometry == "twist":
            return {"header": header(stamp_ns, "base_link"), "twist": twist}
        return {
            "header": header(stamp_ns, "odom"),
            "child_frame_id": "base_link",
            "pose": {"pose": (xyz(odom_from_base[:3, 3]), quaternion(odom_from_base))},
            "twist": {"twist": twist},
        }

    def _camera_info(self, stamp_ns: int) -> dict[str, Any]:
        focal, width, height = self.camera.focal_px, self.spec.width, self.spec.height
        # ROS puts whole coordinates at the middle of a pixel.
        projection = np.array([[focal, 0, (width - 1) / 2, 0], [0, focal, (height - 1) / 2, 0], [0, 0, 1, 0]])
        return {
            "header": header(stamp_ns, "camera_optical"),
            "width": width,
            "height": height,
            "distortion_model": "plumb_bob",
            "d": np.zeros(5),
            "k": projection[:, :3],
            "r": np.eye(3),
            "p": projection,
        }

    def _image(self, stamp_ns: int) -> dict[str, Any]:
        pixels, stamped = self.picture(stamp_ns), {"header": header(stamp_ns, "camera_optical")}
        if not self.spec.jpeg:
            return stamped | messages.image(pixels)
        data = cv2.imencode(".jpg", pixels, (cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY))[1]
        return stamped | {"format": "bgr8; jpeg compressed bgr8", "data": data}

    def _cloud(self, stamp_ns: int) -> dict[str, Any]:
        columns = 5 if self.spec.point_times else 4
        records = np.ascontiguousarray(self.points(stamp_ns)[:, :columns]).view(POINT.descr[:columns])
        return {"header": header(stamp_ns, "lidar"), **cloud_fields(records.ravel())}


def _seconds(stamp_ns: int) -> float:
    return (stamp_ns - START_NS) / 1e9
