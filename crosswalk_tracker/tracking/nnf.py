"""The nearest-neighbour filter: predict, gate, assign, update, start, merge and delete."""

import cmath
import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from crosswalk_tracker.core.ego import EgoMotion
from crosswalk_tracker.core.observation import Detection, Observation, View
from crosswalk_tracker.tracking.gate import Sighting, as_detection, joined, sight
from crosswalk_tracker.tracking.settings import TrackerSettings
from crosswalk_tracker.tracking.track import LOST_AFTER_S, ODOMETRY_SPEED_VARIANCE, Speed, Track
from crosswalk_tracker.tracking.update import updated

INDEPENDENT_NS = 100_000_000  # Frames closer in time than this share their errors, and count in proportion.
MISS_EVIDENCE, MAX_EVIDENCE = 0.4, 8.0  # A well-seen crossing outlives 2 s of misses.
CONFIRM_NS = 130_000_000  # A jolt can misplace a crossing for a few frames in a row.
TURNED_RAD = 0.35  # More than a bend turns the stripes of a crossing on our own road.
TENTATIVE_NS = 1_500_000_000  # Lets a 1 Hz sensor confirm.
ADRIFT_S = 60.0  # A red light.
UNSEEN_M = 60.0  # By then, odometry has drifted by a stripe or more.
BEHIND_M = 8.0  # A crossing is kept a little longer than it is under the vehicle, for backing up.
TOWN_SPEED = Speed(5.0, 8.0**2)
OUTSIDE_GATE = 1e6


class Scene(NamedTuple):
    """Every track, in the base frame at one stamp."""

    stamp_ns: int
    tracks: tuple[Track, ...]
    looked_ns: dict[str, int]
    """Each sensor's latest frame."""


def advance(scene: Scene, observation: Observation, ego: EgoMotion, settings: TrackerSettings) -> Scene:
    """The scene after an observation that is no older than it."""
    stamp_ns, sensor, detections = observation.stamp_ns, observation.sensor, observation.detections
    tracks, speed, carried = _predict(scene, stamp_ns, ego)
    gated = [{k: seen for k, d in enumerate(detections) if (seen := sight(track, d))} for track in tracks]
    assigned = _assign(tracks, gated, len(detections))

    for index, track in enumerate(tracks):
        if (chosen := assigned.get(index)) is not None:
            spare = [seen for k, seen in gated[index].items() if k not in assigned.values()]
            news = _news(stamp_ns, track.seen_ns.get(sensor))
            track = updated(track, sensor, stamp_ns, joined(gated[index][chosen], spare), news, carried)
            tracks[index] = _credited(track, news * _worth(detections[chosen]), settings)
        elif observation.view and _in_view(track, observation.view):
            news = _news(stamp_ns, scene.looked_ns.get(sensor))
            tracks[index] = _credited(track, -news * MISS_EVIDENCE, settings)

    for k, detection in enumerate(detections):
        if not any(k in sightings for sightings in gated):
            track = Track.start((stamp_ns, sensor, k), detection, speed or TOWN_SPEED)
            tracks.append(_credited(track, _worth(detection), settings))

    tracks = [track for track in tracks if track.evidence > 0]
    if detections and len(tracks) > 1:
        tracks = _merged(tracks)
    if len(tracks) > settings.max_tracks:
        tracks = sorted(tracks, key=lambda t: (not t.confirmed, abs(t.origin_m)))[: settings.max_tracks]
    return Scene(stamp_ns, tuple(tracks), {**scene.looked_ns, sensor: stamp_ns})


def _predict(scene: Scene, stamp_ns: int, ego: EgoMotion) -> tuple[list[Track], Speed | None, bool]:
    """The tracks that live on, what is known of the vehicle's speed, and whether odometry carried them."""
    dt_s, step, state = (
        (stamp_ns - scene.stamp_ns) / 1e9,
        ego.step(scene.stamp_ns, stamp_ns),
        ego.at(stamp_ns),
    )
    speed = Speed(state.velocity_mps.real, ODOMETRY_SPEED_VARIANCE) if state else _sensed_speed(scene)
    tracks = [
        track.predicted(dt_s, step, speed if state or track.adrift_s > LOST_AFTER_S else None)
        for track in scene.tracks
    ]
    return [track for track in tracks if _alive(track, stamp_ns)], speed, step is not None


def _sensed_speed(scene: Scene) -> Speed | None:
    """From the crossing in sight that knows it best, with some doubt added."""
    speeds = [track.speed for track in scene.tracks if track.confirmed and track.adrift_s < LOST_AFTER_S]
    best = min(speeds, key=lambda speed: speed.variance, default=None)
    return best and Speed(best.mean_mps, 2 * best.variance)


def _assign(tracks: list[Track], gated: list[dict[int, Sighting]], detections: int) -> dict[int, int]:
    """The pairing that costs least. Confirmed tracks choose first, so that a stray cannot live off them."""
    assigned: dict[int, int] = {}
    for confirmed in (True, False):
        costs = np.full((len(gated), detections), OUTSIDE_GATE)
        for index, sightings in enumerate(gated):
            for k, sighting in sightings.items():
                if tracks[index].confirmed == confirmed and k not in assigned.values():
                    costs[index, k] = sighting.cost
        pairs = zip(*(side.tolist() for side in linear_sum_assignment(costs)), strict=True)
        assigned |= {index: k for index, k in pairs if costs[index, k] < OUTSIDE_GATE}
    return assigned


def _news(stamp_ns: int, previous_ns: int | None) -> float:
    return 1.0 if previous_ns is None else min(1.0, (stamp_ns - previous_ns) / INDEPENDENT_NS)


def _worth(detection: Detection) -> float:
    """Stripes that run out of the picture could be anything, and faint, turned ones are mostly hatching."""
    turned = abs(math.remainder(detection.stripe_rad, math.pi)) > TURNED_RAD
    return detection.score ** (3 if turned else 1) * (1.0 if detection.near_sigma_m < math.inf else 0.5)


def _credited(track: Track, evidence: float, settings: TrackerSettings) -> Track:
    total = min(track.evidence + evidence, MAX_EVIDENCE)
    proven = total >= settings.confirm_evidence and track.last_seen_ns - track.birth[0] >= CONFIRM_NS
    return track._replace(evidence=total, confirmed=track.confirmed or proven)


def _in_view(track: Track, view: View) -> bool:
    """Whether a sensor should have found the crossing: the three stripes nearest to it are in view."""
    left, right, far_right, _ = track.outline()
    across, width_m = far_right - right, abs(left - right)
    along, reach_m = (left - right) / width_m, min(1.5, width_m / 2)
    middle = right + along * max(reach_m, min(width_m - reach_m, -(right / along).real))
    turn_rad = abs(math.remainder(cmath.phase(across) - cmath.phase(middle), math.pi))
    return turn_rad <= view.max_turn_rad and all(
        view.near_m <= abs(point) <= view.far_m and view.right_rad <= cmath.phase(point) <= view.left_rad
        for point in (middle - along * reach_m, middle + along * reach_m, middle + across / 2)
    )


def _alive(track: Track, now_ns: int) -> bool:
    return (
        (track.confirmed or now_ns - track.last_seen_ns <= TENTATIVE_NS)
        and track.adrift_s < ADRIFT_S
        and track.unseen_m < UNSEEN_M
        and max(corner.real for corner in track.outline()) > -BEHIND_M
    )


def _merged(tracks: list[Track]) -> list[Track]:
    """Parts of a crossing that were first seen apart grow together. The elder keeps its identity."""
    kept: list[Track] = []
    for track in sorted(tracks, key=lambda t: (not t.confirmed, t.birth)):
        detection = as_detection(track)
        for index, elder in enumerate(kept):
            if part := sight(elder, detection, slack=0.0):
                if track.confirmed:
                    right_m, left_m = min(elder.right_m, part.right.v_m), max(elder.left_m, part.left.v_m)
                    kept[index] = elder._replace(right_m=right_m, left_m=left_m)
                break
        else:
            kept.append(track)
    return kept
