"""The nearest-neighbour filter: predict, gate, assign, update, start, merge and delete."""

import cmath
import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from crosswalk_tracker.observation import Detection, Observation, View
from crosswalk_tracker.tracking.ego import EgoMotion
from crosswalk_tracker.tracking.outline import NEAR
from crosswalk_tracker.tracking.settings import TrackerSettings
from crosswalk_tracker.tracking.track import (
    HIDDEN_SIGMA_M,
    INDEPENDENT_S,
    ODOMETRY_SPEED_VARIANCE,
    UNKNOWN_SPEED,
    End,
    Sighting,
    Track,
)

OUTSIDE_GATE = 1e6
GATE_SIGMAS = 4.0  # Wide, because a stray detection that starts a second track is a false crossing.
GATE_DEPTH_M = 1.0  # Between two staggered rows of one crossing.
GATE_SIDE_M = 2.0  # A gap and a worn stripe; a traffic island is wider.
GATE_TURN_RAD = 0.5  # The arms of a junction differ by much more.
MAX_EVIDENCE = 8.0
MISS_EVIDENCE = 0.4  # Per 0.1 s, so a well-seen crossing outlives 2 s of misses.
TENTATIVE_NS = 1_500_000_000  # Lets a 1 Hz sensor confirm.
LOST_NS = 60_000_000_000  # A red light.
UNSEEN_M = 60.0  # By then, odometry has drifted by a stripe or more.
BEHIND_M = 8.0  # Kept a little longer than it is under the vehicle, for backing up.


class Scene(NamedTuple):
    """Every track, in the base frame at one stamp."""

    stamp_ns: int
    tracks: tuple[Track, ...]
    looked_ns: dict[str, int]
    """Each sensor's latest frame."""


def advance(scene: Scene, observation: Observation, ego: EgoMotion, settings: TrackerSettings) -> Scene:
    """The scene after an observation that is no older than it."""
    stamp_ns, sensor = observation.stamp_ns, observation.sensor
    step, state = ego.step(scene.stamp_ns, stamp_ns), ego.at(stamp_ns)
    speed_mps = state.velocity_mps.real if state else 0.0
    tracks = [track.predicted((stamp_ns - scene.stamp_ns) / 1e9, step, speed_mps) for track in scene.tracks]
    tracks = [track for track in tracks if _alive(track, stamp_ns, step is not None)]

    detections = observation.detections
    sightings = [[track.sight(detection) for detection in detections] for track in tracks]
    costs = np.array([[_cost(track, s) for s in row] for track, row in zip(tracks, sightings, strict=True)])
    costs = costs.reshape(len(tracks), len(detections))
    assigned = {
        t: d for t, d in zip(*linear_sum_assignment(costs), strict=True) if costs[t, d] < OUTSIDE_GATE
    }

    for index, track in enumerate(tracks):
        if index in assigned:
            chosen = assigned[index]
            # One crossing comes in parts when something stands on it.
            parts = [
                sighting
                for other, sighting in enumerate(sightings[index])
                if other == chosen or (costs[index, other] < OUTSIDE_GATE and other not in assigned.values())
            ]
            weight = _news(stamp_ns, track.seen_ns.get(sensor))
            track = track.updated(
                sensor, stamp_ns, _joined(sightings[index][chosen], parts), weight, step is not None
            )
            track = _resized(track, parts, weight, carried=step is not None)
            tracks[index] = _credited(track, weight * detections[chosen].score, settings)
        elif observation.view and _in_view(track, observation.view):
            weight = _news(stamp_ns, scene.looked_ns.get(sensor))
            tracks[index] = _credited(track, -weight * MISS_EVIDENCE, settings)

    speed = (speed_mps, ODOMETRY_SPEED_VARIANCE) if state else _estimated_speed(tracks)
    for index, detection in enumerate(detections):
        if (costs[:, index] >= OUTSIDE_GATE).all():
            track = Track.start((stamp_ns, sensor, index), detection, speed)
            tracks.append(_credited(track, detection.score, settings))

    tracks = [track for track in tracks if track.evidence > 0]
    if detections:
        tracks = _merged(tracks)
    if len(tracks) > settings.max_tracks:
        tracks = sorted(tracks, key=lambda t: (not t.confirmed, abs(t.origin_m)))[: settings.max_tracks]
    return Scene(stamp_ns, tuple(tracks), {**scene.looked_ns, sensor: stamp_ns})


def same_crossing(track: Track, other: Track) -> bool:
    """Whether two tracks cover the same paint."""
    if (
        abs(track.origin_m - other.origin_m)
        > track.left_m - track.right_m + other.left_m - other.right_m + 10
    ):
        return False
    return _cost(track, track.sight(_as_detection(other)), slack=0.0) < OUTSIDE_GATE


def _cost(track: Track, sighting: Sighting, slack: float = 1.0) -> float:
    """The gate lets through what touches the track, within four sigma. The cost is the offset in sigmas."""
    near_m, far_m, slope, _ = track.mean.tolist()
    side_gap_m = max(sighting.right.v_m - track.left_m, track.right_m - sighting.left.v_m)
    turn_rad = abs(sighting.turn_rad + math.atan(slope))
    turn_sigma_rad = math.sqrt(sighting.turn_sigma_rad**2 + track.covariance[2, 2])
    if side_gap_m > GATE_SIDE_M * slack or turn_rad > GATE_TURN_RAD + min(2 * turn_sigma_rad, 0.4):
        return OUTSIDE_GATE
    near_off_m, far_off_m = track.offsets_m(sighting)
    depth_gap_m = max(near_off_m, -far_off_m) - (far_m - near_m)
    point_m = track.origin_m + track.axis * sighting.near_m
    sensed_m = sighting.near_sigma_m if math.isfinite(sighting.near_sigma_m) else HIDDEN_SIGMA_M
    sigma_m = math.hypot(track.sigma_m(NEAR, point_m, 0.0, None), sensed_m)
    if depth_gap_m > slack * max(GATE_DEPTH_M, GATE_SIGMAS * sigma_m - (far_m - near_m)):
        return OUTSIDE_GATE
    overlap_m = -side_gap_m
    return math.log1p((near_off_m / sigma_m) ** 2) - min(overlap_m, 5.0) - 2.0 * track.confirmed


def _news(stamp_ns: int, previous_ns: int | None) -> float:
    return 1.0 if previous_ns is None else min(1.0, (stamp_ns - previous_ns) / 1e9 / INDEPENDENT_S)


def _credited(track: Track, evidence: float, settings: TrackerSettings) -> Track:
    evidence = min(track.evidence + evidence, MAX_EVIDENCE)
    return track._replace(
        evidence=evidence, confirmed=track.confirmed or evidence >= settings.confirm_evidence
    )


def _resized(track: Track, parts: list[Sighting], weight: float, carried: bool) -> Track:
    """An end moves out readily, but in only where the road beyond it was seen, or with turns unmeasured."""

    def moved_m(end_m: float, end: End, outwards: int) -> float:
        gain = 0.7 if (end.v_m - end_m) * outwards > 0 else 0.25 if end.seen or not carried else 0.01
        return end_m + gain * weight * (end.v_m - end_m)

    return track._replace(
        right_m=moved_m(track.right_m, min(part.right for part in parts), -1),
        left_m=moved_m(track.left_m, max(part.left for part in parts), 1),
    )


def _joined(chosen: Sighting, parts: list[Sighting]) -> Sighting:
    """Two staggered rows are one crossing, from the start of the first to the end of the second."""
    rows = [p for p in parts if min(p.left.v_m, chosen.left.v_m) - max(p.right.v_m, chosen.right.v_m) > 1]
    first = min([chosen, *rows], key=lambda part: part.near_m.real)
    last = max([chosen, *rows], key=lambda part: part.far_m.real)
    return chosen._replace(
        near_m=first.near_m, near_sigma_m=first.near_sigma_m, far_m=last.far_m, far_sigma_m=last.far_sigma_m
    )


def _in_view(track: Track, view: View) -> bool:
    """Whether a sensor should have found the crossing: its whole depth, over three stripes, is in view."""
    left, right, far_right, _ = track.outline()
    across, width_m = far_right - right, abs(left - right)
    along = (left - right) / width_m
    nearest_m = -(right / along).real
    reach_m = min(1.5, width_m / 2)
    middle = right + along * max(reach_m, min(width_m - reach_m, nearest_m))
    turn_rad = abs(math.remainder(cmath.phase(across) - cmath.phase(middle), math.pi))
    return turn_rad <= view.max_turn_rad and all(
        view.near_m <= abs(point) <= view.far_m and view.right_rad <= cmath.phase(point) <= view.left_rad
        for point in (middle - along * reach_m, middle + along * reach_m, middle + across / 2)
    )


def _alive(track: Track, now_ns: int, carried: bool) -> bool:
    unseen_ns = now_ns - track.last_seen_ns
    if unseen_ns > (TENTATIVE_NS if not track.confirmed else math.inf if carried else LOST_NS):
        return False
    return track.unseen_m < UNSEEN_M and max(corner.real for corner in track.outline()) > -BEHIND_M


def _estimated_speed(tracks: list[Track]) -> tuple[float, float]:
    """The best that any track knows of the vehicle's speed, as a mean and a variance."""
    estimates = [
        (float(track.mean[3]), 2 * float(track.covariance[3, 3])) for track in tracks if track.confirmed
    ]
    return min([UNKNOWN_SPEED, *estimates], key=lambda estimate: estimate[1])


def _merged(tracks: list[Track]) -> list[Track]:
    """Parts of a crossing that were first seen apart grow together. The elder keeps its identity."""
    kept: list[Track] = []
    for track in sorted(tracks, key=lambda t: (not t.confirmed, t.birth)):
        for index, elder in enumerate(kept):
            if same_crossing(elder, track):
                if track.confirmed:
                    part = elder.sight(_as_detection(track))
                    kept[index] = elder._replace(
                        right_m=min(elder.right_m, part.right.v_m), left_m=max(elder.left_m, part.left.v_m)
                    )
                break
        else:
            kept.append(track)
    return kept


def _as_detection(track: Track) -> Detection:
    left, right, far_right, _ = track.outline()
    middle, normal = (left + right) / 2, (left - right) / (1j * abs(left - right))
    across = far_right - right
    return Detection(
        middle.real,
        middle.imag,
        cmath.phase(normal),
        cmath.phase(across),
        abs(left - right),
        (across / normal).real,
        *np.sqrt(track.covariance.diagonal()[:3]).tolist(),
        score=1.0,
    )
