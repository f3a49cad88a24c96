"""The nearest-neighbour filter: predict, gate, assign, update, start, merge and delete."""

import cmath
import math
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from crosswalk_tracker.core.ego import EgoMotion, Step
from crosswalk_tracker.core.observation import Detection, Observation, View
from crosswalk_tracker.tracking.gate import Match, as_detection, joined, match_of
from crosswalk_tracker.tracking.settings import TrackerSettings
from crosswalk_tracker.tracking.track import LOST_AFTER_S, ODOMETRY_SPEED_VARIANCE, Speed, Track
from crosswalk_tracker.tracking.update import updated

INDEPENDENT_NS = 100_000_000  # The errors of frames that are closer in time are correlated.
MISS_EVIDENCE, MAX_EVIDENCE = 0.4, 8.0  # A well-seen crossing outlives 2 s of misses.
CONFIRM_NS = 130_000_000  # A jolt can misplace a crossing for a few frames in a row.
TURNED_RAD = 0.35  # More than a bend turns the stripes of a crossing on our own road.
TENTATIVE_NS = 1_500_000_000  # Lets a 1 Hz sensor confirm.
MAX_COASTED_S = 60.0  # A red light.
MAX_UNSEEN_M = 60.0  # By then, odometry has drifted by a stripe or more.
BEHIND_M = 8.0  # A crossing is kept a little longer than it is under the vehicle, for backing up.
THREE_STRIPES_M = 3.0
TOWN_SPEED = Speed(5.0, 8.0**2)
OUTSIDE_GATE = 1e6

Gated = list[dict[int, Match]]
"""For each track, the detections inside its gate, by their index."""


class Snapshot(NamedTuple):
    """Every track, in the base frame at one stamp."""

    stamp_ns: int
    tracks: tuple[Track, ...]
    frames_ns: dict[str, int]
    """Each sensor's latest frame."""


def advance(
    before: Snapshot, observation: Observation, ego: EgoMotion, settings: TrackerSettings
) -> Snapshot:
    """One step of the filter, for an observation that is no older than `before`."""
    stamp_ns, detections = observation.stamp_ns, observation.detections
    step, speed = ego.step(before.stamp_ns, stamp_ns), _measured_speed(ego, stamp_ns)

    tracks = _predict(before, stamp_ns, step, speed)
    gated = [_gate(track, detections) for track in tracks]
    assigned = _assign(tracks, gated, len(detections))
    tracks = [
        _update(track, observation, gated[index], assigned[index], assigned.values(), step is not None)
        if index in assigned
        else _count_miss(track, observation, before)
        for index, track in enumerate(tracks)
    ]
    tracks += _start(observation, gated, speed or _sensed_speed(before) or TOWN_SPEED)
    tracks = [_confirm(track, settings) for track in tracks if track.evidence > 0]
    tracks = _merge(tracks) if detections and len(tracks) > 1 else tracks
    tracks = _keep_nearest(tracks, settings.max_tracks)
    return Snapshot(stamp_ns, tuple(tracks), before.frames_ns | {observation.sensor: stamp_ns})


def _predict(before: Snapshot, stamp_ns: int, step: Step | None, speed: Speed | None) -> list[Track]:
    """Move the tracks to `stamp_ns`, and delete those that have expired."""
    dt_s, lost_speed = (stamp_ns - before.stamp_ns) / 1e9, speed or _sensed_speed(before)
    tracks = (
        track.predicted(dt_s, step, lost_speed if track.coasted_s > LOST_AFTER_S else speed)
        for track in before.tracks
    )
    return [track for track in tracks if _is_alive(track, stamp_ns)]


def _gate(track: Track, detections: Sequence[Detection]) -> dict[int, Match]:
    return {index: match for index, found in enumerate(detections) if (match := match_of(track, found))}


def _assign(tracks: list[Track], gated: Gated, detections: int) -> dict[int, int]:
    """Each track's detection, at the least total cost.

    Confirmed tracks are assigned first, so that a duplicate tentative track gets none and expires.
    """
    assigned: dict[int, int] = {}
    for confirmed in sorted({track.confirmed for track in tracks}, reverse=True):
        costs = np.full((len(tracks), detections), OUTSIDE_GATE)
        for index, matches in enumerate(gated):
            for k, match in matches.items():
                if tracks[index].confirmed == confirmed and k not in assigned.values():
                    costs[index, k] = match.cost
        pairs = zip(*(side.tolist() for side in linear_sum_assignment(costs)), strict=True)
        assigned |= {index: k for index, k in pairs if costs[index, k] < OUTSIDE_GATE}
    return assigned


def _update(
    track: Track,
    observation: Observation,
    matches: dict[int, Match],
    chosen: int,
    taken: Collection[int],
    has_odometry: bool,
) -> Track:
    """Unassigned detections inside the gate are further parts of the same crossing."""
    stamp_ns, sensor = observation.stamp_ns, observation.sensor
    whole = joined(matches[chosen], [match for index, match in matches.items() if index not in taken])
    weight = _weight(stamp_ns, track.seen_ns.get(sensor))
    track = updated(track, sensor, stamp_ns, whole, weight, has_odometry)
    return _add_evidence(track, weight * _evidence_of(observation.detections[chosen]))


def _count_miss(track: Track, observation: Observation, before: Snapshot) -> Track:
    if not (observation.view and _in_view(track, observation.view)):
        return track
    weight = _weight(observation.stamp_ns, before.frames_ns.get(observation.sensor))
    return _add_evidence(track, -weight * MISS_EVIDENCE)


def _start(observation: Observation, gated: Gated, speed: Speed) -> Iterator[Track]:
    """A tentative track for each detection that is in no gate."""
    for index, detection in enumerate(observation.detections):
        if not any(index in matches for matches in gated):
            track = Track.start((observation.stamp_ns, observation.sensor, index), detection, speed)
            yield _add_evidence(track, _evidence_of(detection))


def _confirm(track: Track, settings: TrackerSettings) -> Track:
    proven = track.evidence >= settings.confirm_evidence and track.last_seen_ns - track.birth[0] >= CONFIRM_NS
    return track._replace(confirmed=True) if proven and not track.confirmed else track


def _merge(tracks: list[Track]) -> list[Track]:
    """Parts of a crossing that were first seen apart grow together. The older keeps its identity."""
    kept: list[Track] = []
    for track in sorted(tracks, key=lambda t: (not t.confirmed, t.birth)):
        detection = as_detection(track)
        for index, older in enumerate(kept):
            if part := match_of(older, detection, slack=0.0):
                if track.confirmed:
                    right_m, left_m = min(older.right_m, part.right.v_m), max(older.left_m, part.left.v_m)
                    kept[index] = older._replace(right_m=right_m, left_m=left_m)
                break
        else:
            kept.append(track)
    return kept


def _keep_nearest(tracks: list[Track], count: int) -> list[Track]:
    if len(tracks) <= count:
        return tracks
    return sorted(tracks, key=lambda track: (not track.confirmed, abs(track.origin_m)))[:count]


def _measured_speed(ego: EgoMotion, stamp_ns: int) -> Speed | None:
    state = ego.at(stamp_ns)
    return state and Speed(state.velocity_mps.real, ODOMETRY_SPEED_VARIANCE)


def _sensed_speed(snapshot: Snapshot) -> Speed | None:
    """From the crossing in sight whose estimate is best, with twice its variance."""
    speeds = [track.speed for track in snapshot.tracks if track.confirmed and track.coasted_s < LOST_AFTER_S]
    best = min(speeds, key=lambda speed: speed.variance, default=None)
    return best and Speed(best.mean_mps, 2 * best.variance)


def _weight(stamp_ns: int, previous_ns: int | None) -> float:
    """Frames under 0.1 s apart have correlated errors, so each one's weight is its interval over 0.1 s."""
    return 1.0 if previous_ns is None else min(1.0, (stamp_ns - previous_ns) / INDEPENDENT_NS)


def _evidence_of(detection: Detection) -> float:
    """Less for stripes that run out of the picture, and for faint, turned ones, which are mostly hatching."""
    turned = abs(math.remainder(detection.stripe_rad, math.pi)) > TURNED_RAD
    return detection.score ** (3 if turned else 1) * (1.0 if detection.near_sigma_m < math.inf else 0.5)


def _add_evidence(track: Track, evidence: float) -> Track:
    return track._replace(evidence=min(track.evidence + evidence, MAX_EVIDENCE))


def _in_view(track: Track, view: View) -> bool:
    """Whether a sensor should have found the crossing: the three stripes nearest to it are in view."""
    left, right, far_right, _ = track.outline()
    across, width_m = far_right - right, abs(left - right)
    along, reach_m = (left - right) / width_m, min(THREE_STRIPES_M, width_m) / 2
    middle = right + along * max(reach_m, min(width_m - reach_m, -(right / along).real))
    turn_rad = abs(math.remainder(cmath.phase(across) - cmath.phase(middle), math.pi))
    return turn_rad <= view.max_turn_rad and all(
        view.near_m <= abs(point) <= view.far_m and view.right_rad <= cmath.phase(point) <= view.left_rad
        for point in (middle - along * reach_m, middle + along * reach_m, middle + across / 2)
    )


def _is_alive(track: Track, now_ns: int) -> bool:
    return (
        (track.confirmed or now_ns - track.last_seen_ns <= TENTATIVE_NS)
        and track.coasted_s < MAX_COASTED_S
        and track.unseen_m < MAX_UNSEEN_M
        and max(corner.real for corner in track.outline()) > -BEHIND_M
    )
