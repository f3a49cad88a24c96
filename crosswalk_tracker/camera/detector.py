"""The camera detector, as stages that can run in one call or each on its own core.

A stage takes a `Work` and returns it advanced. It keeps no state, and drops what no later stage needs.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from crosswalk_tracker.camera.classifier import features, network
from crosswalk_tracker.camera.classifier.network import Classifier
from crosswalk_tracker.camera.road import health, pitch, ranging
from crosswalk_tracker.camera.road.ground import Ground
from crosswalk_tracker.camera.road.view import top_scanline, view_of
from crosswalk_tracker.camera.settings import CameraSettings
from crosswalk_tracker.camera.stripes import crossing, groups, joining, pairs, segments
from crosswalk_tracker.camera.stripes.bars import BAR
from crosswalk_tracker.camera.stripes.crossing import Crosswalk
from crosswalk_tracker.camera.stripes.picture import Picture
from crosswalk_tracker.core.ego import EgoMotion
from crosswalk_tracker.core.observation import CAMERA_STAGES, Detection, Observation, RoadPlane, View
from perception_io.errors import InputError
from perception_io.messages.calibration import CameraModel
from perception_io.messages.readings import Frame

SKY_SHARE = 0.25  # Without a calibration, this much of the image, from the top, is taken to hold no road.
FRESH_NS = 300_000_000  # A LiDAR's plane serves for three scans; after that the vehicle is on other road.
PITCH_RATE_RADPS = 0.05  # Assumed where odometry does not measure it: half a degree at a body's 1 Hz.


@dataclass
class Work:
    """One frame on its way through the stages."""

    sensor: str
    stamp_ns: int
    settings: CameraSettings
    pixels: np.ndarray | None
    top_px: int = 0
    """Scanlines above this show no road."""
    ground: Ground | None = None
    """None without a calibration: crossings are then found in pixels only."""
    classifier: Classifier | None = None
    """Replaces the one that the settings name."""
    blind_reason: str = ""
    picture: Picture | None = None
    edges: list[segments.Segments] = field(default_factory=list)
    stripes: np.ndarray = field(default_factory=lambda: np.empty(0, pairs.STRIPE))
    bars: np.ndarray = field(default_factory=lambda: np.empty(0, BAR))
    crosswalks: list[Crosswalk] = field(default_factory=list)
    detections: list[Detection] = field(default_factory=list)
    """With a calibration, one for each of `crosswalks`."""
    view: View | None = None

    def observation(self) -> Observation:
        reason = "" if self.view else self.blind_reason or "the camera has no calibration or no mount"
        return Observation(self.sensor, self.stamp_ns, self.view, tuple(self.detections), reason)


def start(
    sensor: str,
    frame: Frame,
    settings: CameraSettings,
    camera: CameraModel | None = None,
    base_from_camera: np.ndarray | None = None,
    road: RoadPlane | None = None,
    ego: EgoMotion | None = None,
) -> Work:
    """The work for one frame. `road` is a LiDAR's newest plane, and is ignored once it is stale."""
    work = Work(sensor, frame.stamp_ns, settings, frame.pixels, int(SKY_SHARE * len(frame.pixels)))
    if camera is not None and base_from_camera is not None:
        road = _road_ahead(frame.stamp_ns, settings, road, ego)
        try:
            work.ground = Ground.under(camera, base_from_camera, math.radians(settings.mount_sigma_deg), road)
            work.top_px = top_scanline(work.ground)
        except InputError as error:
            work.pixels, work.blind_reason = None, str(error)
    return work


def _road_ahead(
    stamp_ns: int, settings: CameraSettings, road: RoadPlane | None, ego: EgoMotion | None
) -> RoadPlane:
    """A LiDAR's fresh plane, or else the base frame's z = 0, tilted by as much as the nose has dipped."""
    if road is None or abs(stamp_ns - road.stamp_ns) > FRESH_NS:
        dip_rad = ego.pitch_change_rad(None, stamp_ns) if ego else 0.0
        return RoadPlane(stamp_ns, 0.0, math.tan(dip_rad), 0.0, math.radians(settings.pitch_sigma_deg))
    if ego and (dip_rad := ego.pitch_change_rad(road.stamp_ns, stamp_ns)):
        return replace(road, slope_x=road.slope_x + math.tan(dip_rad))
    unmeasured_rad = PITCH_RATE_RADPS * (stamp_ns - road.stamp_ns) / 1e9
    return replace(road, slope_sigma=math.hypot(road.slope_sigma, unmeasured_rad))


def reduce(work: Work) -> Work:
    """Keep the scanlines that can show road, in grey, unless they show nothing."""
    pixels, work.pixels = work.pixels, None
    if pixels is not None:
        picture = Picture.of(pixels, work.top_px)
        work.blind_reason = health.blind_reason(picture.grey)
        work.picture = None if work.blind_reason else picture
    return work


def find_segments(work: Work) -> Work:
    """Find lengthwise edges at each level of the pyramid."""
    if work.picture:
        work.edges = [segments.find(*level) for level in work.picture.levels()]
    return work


def pair_edges(work: Work) -> Work:
    """Pair rising with falling edges."""
    if work.picture:
        work.stripes, work.edges = pairs.pair(work.edges, work.picture.aspect), []
    return work


def group_stripes(work: Work) -> Work:
    """Follow stripes that repeat."""
    if work.picture:
        work.bars = groups.follow(cv2.integral(work.picture.grey), work.stripes)
    return work


def check_groups(work: Work) -> Work:
    """Keep the groups that look like a crossing, once each."""
    if not work.picture or not len(work.bars):
        return work
    classifier = work.classifier or network.load(work.settings.check)
    scores = classifier.scores(features.describe(work.bars, work.picture))
    crossings = joining.join(work.bars, scores, work.settings.min_score)
    measured = (crossing.measure(bars, work.picture, score) for bars, score in crossings)
    work.crosswalks = [crosswalk for crosswalk in measured if crosswalk.fan > pairs.MIN_FAN]
    return work


def locate(work: Work) -> Work:
    """Put each crossing on the road, drop those of the wrong size, and say how far road was seen."""
    ground, picture, work.picture = work.ground, work.picture, None
    if not ground or not picture:
        return work
    hidden_m, road_pitch = work.settings.hidden_m, pitch.Pitch(0.0, ground.pitch_sigma_rad)
    if work.crosswalks or road_pitch.sigma_rad > pitch.LOOSE_PITCH_RAD:
        lanes = pitch.from_lanes(work.stripes, work.crosswalks, picture, ground, hidden_m)
        road_pitch = road_pitch.fused(lanes)
    located = ranging.locate_all(work.crosswalks, ground, road_pitch, hidden_m)
    work.crosswalks, work.detections = [pair[0] for pair in located], [pair[1] for pair in located]
    try:
        work.view = view_of(picture, ground, road_pitch.rad, hidden_m)
    except InputError as error:
        work.blind_reason = str(error)
    return work


STAGES: tuple[Callable[[Work], Work], ...] = tuple(globals()[name] for name in CAMERA_STAGES)


def finish(work: Work) -> Work:
    """Run every stage."""
    return functools.reduce(lambda work, stage: stage(work), STAGES, work)


def warm_up() -> None:
    """Compile or load the kernels, so that the first frame is as fast as the rest."""
    stripes_px = np.tile(np.repeat(np.array([60, 200], np.uint8), 8), (48, 4))
    finish(start("", Frame(0, "", stripes_px), CameraSettings()))
    network.load()
