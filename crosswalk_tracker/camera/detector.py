"""The camera detector, as stages that can run in one call or each on its own core.

A stage takes a `Work` and returns it advanced. It keeps no state, and drops what no later stage needs.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from crosswalk_tracker.camera import (
    check,
    crossing,
    features,
    groups,
    health,
    joining,
    pitch,
    ranging,
    segments,
    stripes,
)
from crosswalk_tracker.camera.check import Check
from crosswalk_tracker.camera.crossing import Crosswalk
from crosswalk_tracker.camera.ground import FRESH_NS, Ground
from crosswalk_tracker.camera.pyramid import Picture
from crosswalk_tracker.camera.settings import CameraSettings
from crosswalk_tracker.camera.view import top_row, view_of
from crosswalk_tracker.core.ego import EgoMotion
from crosswalk_tracker.core.observation import CAMERA_STAGES, Detection, Observation, RoadPlane, View
from perception_io.errors import InputError
from perception_io.messages.calibration import CameraModel
from perception_io.messages.readings import Frame

SKY_SHARE = 0.25
"""Without a calibration, this much of the image, from the top, is taken to hold no road."""
PITCH_RATE_RADPS = 0.05
"""Half a degree at a body's 1 Hz."""


@dataclass
class Work:
    """One frame on its way through the stages."""

    sensor: str
    stamp_ns: int
    settings: CameraSettings
    pixels: np.ndarray | None
    top_px: int = 0
    """Rows above this show no road."""
    ground: Ground | None = None
    """None without a calibration: crossings are then found in pixels only."""
    check: Check | None = None
    """Replaces the one that the settings name."""
    blind_reason: str = ""
    picture: Picture | None = None
    edges: list[segments.Segments] = field(default_factory=list)
    stripes: np.ndarray = field(default_factory=lambda: np.empty(0, stripes.STRIPE))
    bars: np.ndarray = field(default_factory=lambda: np.empty(0, groups.BAR))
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
        if road and abs(frame.stamp_ns - road.stamp_ns) > FRESH_NS:
            road = None
        since_ns = road.stamp_ns if road else None
        pitch_change_rad = ego.pitch_change_rad(since_ns, frame.stamp_ns) if ego else 0.0
        if road and not pitch_change_rad:  # Nothing measures how the body has pitched since.
            pitched_rad = PITCH_RATE_RADPS * (frame.stamp_ns - road.stamp_ns) / 1e9
            road = replace(road, slope_sigma=math.hypot(road.slope_sigma, pitched_rad))
        try:
            work.ground = Ground.under(camera, base_from_camera, settings, road, pitch_change_rad)
            work.top_px = top_row(work.ground)
        except InputError as error:
            work.pixels, work.blind_reason = None, str(error)
    return work


def reduce(work: Work) -> Work:
    """Keep the rows that can show road, in grey, unless they show nothing."""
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
        work.stripes, work.edges = stripes.pair(work.edges, work.picture.aspect), []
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
    learned = work.check or check.load(work.settings.check)
    scores = learned.scores(features.describe(work.bars, work.picture))
    crossings = joining.join(work.bars, scores, work.settings.min_score)
    measured = (crossing.measure(bars, work.picture, score) for bars, score in crossings)
    work.crosswalks = [crosswalk for crosswalk in measured if crosswalk.fan > stripes.MIN_FAN]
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
    check.load()
