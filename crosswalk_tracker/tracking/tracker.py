"""Observations in, in any order; a safe answer out, at any time."""

import cmath
import itertools
import math
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from crosswalk_tracker.observation import Detection, Observation
from crosswalk_tracker.tracking.ego import CREEP_MPS, REORDER_NS, EgoMotion, Step
from crosswalk_tracker.tracking.estimate import CONFIRMED, LOST, TENTATIVE, TRACK_FIELDS, Estimate, State
from crosswalk_tracker.tracking.nnf import Scene, advance, same_crossing
from crosswalk_tracker.tracking.outline import NEAR, Contact, corridor_contact, first_contact
from crosswalk_tracker.tracking.sensors import SensorWatch
from crosswalk_tracker.tracking.settings import TrackerSettings
from crosswalk_tracker.tracking.track import Track

EARLY_NS = 200_000_000  # A stamp may lead a coarse simulated clock, or mark the end of a sweep.
LOST_AFTER_NS = 500_000_000  # Unseen and without odometry, a crossing could be anywhere within a metre.
END_MARGIN_M = 0.3  # A crossing reaches half a gap beyond its last stripe.
MIN_INCIDENCE = 0.1  # Caps the sigma of a path that grazes an edge.


class _Answer(NamedTuple):
    distance_m: float
    sigma_m: float = math.nan
    track_id: int | None = None
    seen_ns: int = 0
    lost: bool = False


_CLEAR, _BLIND = _Answer(math.inf), _Answer(math.nan)


class Tracker:
    """Calls must not overlap. `now_ns` is on the sensors' clock.

    Live callers also pass `steady_ns`, a monotonic clock, on which silence is then timed.
    `sensors` names those that are expected, in the order of the tracks' `sensors` bits.
    """

    def __init__(
        self, settings: TrackerSettings, ego: EgoMotion, front_offset_m: float, sensors: Iterable[str] = ()
    ) -> None:
        self._settings, self._ego, self._front_m = settings, ego, front_offset_m
        self._expected = tuple(sensors)
        self._next_id = itertools.count(1)
        self.reset()

    def reset(self) -> None:
        """Forget everything but the ids that have been used. A clock that jumps back does this."""
        self._now_ns: int | None = None
        self._observations: list[Observation] = []
        self._scenes = [Scene(0, (), {})]  # Before and after each of the observations.
        self._ids: dict[tuple[int, str, int], int] = {}
        self._watches: dict[str, SensorWatch] = {}
        for name in self._expected:
            self._watch(name)

    def add(self, observation: Observation, now_ns: int, steady_ns: int | None = None) -> None:
        """Fuse an observation at its own stamp, replaying any newer ones. A repeat is ignored."""
        self._follow_clock(now_ns)
        steady_ns = now_ns if steady_ns is None else steady_ns
        watch = self._watch(observation.sensor)
        if fault := self._fault(observation, now_ns):
            watch.hear(now_ns, steady_ns, None, fault)
            return
        index = bisect_left(self._observations, _order(observation), key=_order)
        if index < len(self._observations) and _order(self._observations[index]) == _order(observation):
            return
        if observation.stamp_ns <= self._scenes[0].looked_ns.get(observation.sensor, -1):
            return
        watch.hear(observation.stamp_ns, steady_ns, observation.view, observation.blind_reason)
        if len(observation.detections) > self._settings.max_tracks:
            nearest = sorted(observation.detections, key=lambda d: math.hypot(d.x_m, d.y_m))
            observation = replace(observation, detections=tuple(nearest[: self._settings.max_tracks]))

        before = self._scenes[-1].tracks
        self._observations.insert(index, observation)
        del self._scenes[index + 1 :]
        for pending in self._observations[index:]:
            self._scenes.append(advance(self._scenes[-1], pending, self._ego, self._settings))
        self._name_tracks(before)
        oldest_ns = now_ns - int(self._settings.max_delay_ms * 1e6) - REORDER_NS
        expired = bisect_left(self._observations, (oldest_ns, ""), key=_order)
        del self._observations[:expired], self._scenes[:expired]

    def tick(self, now_ns: int, steady_ns: int | None = None) -> Estimate:
        """The answer, predicted to `now_ns`."""
        self._follow_clock(now_ns)
        steady_ns = now_ns if steady_ns is None else steady_ns
        seeing = [watch for watch in self._watches.values() if watch.sees(steady_ns)]
        notes = [watch.complaint(steady_ns) for watch in self._watches.values() if watch not in seeing]
        scene, ego = self._scenes[-1], self._ego.at(now_ns)
        if ego is None:
            notes.append("no odometry on the sensors' clock: the closing speed is estimated")
        if len(scene.tracks) == self._settings.max_tracks:
            notes.append("tracker.max_tracks is reached: the farthest crossings are dropped")

        step = self._ego.step(scene.stamp_ns, now_ns) if scene.tracks else None
        ahead = on_path = _CLEAR
        rows = []
        for track in scene.tracks:
            row, straight, bent = self._measure(track, now_ns, step, ego.curvature if ego else 0.0, notes)
            rows.append(row)
            ahead = straight if straight.distance_m < ahead.distance_m else ahead
            on_path = bent if bent.distance_m < on_path.distance_m else on_path
        rows.sort(key=lambda row: row[0] * row[0] + row[1] * row[1])

        searched = any(watch.has_searched(self._settings.confirm_evidence) for watch in seeing)
        if seeing and (ahead.lost or on_path.lost):
            notes.append("a crossing is out of sight, and there is no odometry to follow it by")
        ahead, on_path = (
            _BLIND if not seeing or answer.lost or (answer is _CLEAR and not searched) else answer
            for answer in (ahead, on_path)
        )
        if ego and ego.velocity_mps.real < -CREEP_MPS:
            on_path = _BLIND

        reaches_m = [watch.view.far_m - self._front_m for watch in seeing if watch.view]
        reaches_m += [answer.distance_m for answer in (ahead, on_path) if answer.track_id]
        seen_ns = ahead.seen_ns if ahead.track_id else max((watch.stamp_ns for watch in seeing), default=0)
        return Estimate(
            stamp_ns=now_ns,
            state=_state(ahead),
            distance_m=ahead.distance_m,
            path_distance_m=on_path.distance_m,
            sigma_m=ahead.sigma_m,
            path_sigma_m=on_path.sigma_m,
            max_range_m=max([0.0, *reaches_m]),
            track_id=ahead.track_id,
            age_ms=math.nan if ahead is _BLIND else (now_ns - seen_ns) / 1e6,
            tracks=np.array(rows, TRACK_FIELDS),
            notes=tuple(notes),
        )

    def _measure(
        self, track: Track, now_ns: int, step: Step | None, curvature: float, notes: list[str]
    ) -> tuple[tuple, _Answer, _Answer]:
        """A track's row of `TRACK_FIELDS`, and its distances straight ahead and along the path."""
        dt_s = (now_ns - self._scenes[-1].stamp_ns) / 1e9
        track_id, seen_ns = self._ids[track.birth], track.last_seen_ns
        lost = step is None and now_ns - seen_ns > LOST_AFTER_NS
        shift_m, turn_rad = step or track.coast(dt_s)
        turn, spread_m, nearer_m = cmath.rect(1.0, -turn_rad), 0.0, 0j
        if track.confirmed and (dispute := track.dispute(now_ns)):
            nearest, farthest = (track.opinions[name].offset_m for name in dispute)
            nearer_m, spread_m = track.axis * min(nearest, 0.0), (farthest - nearest) / 2
            notes.append(f"sensors disagree: {dispute[0]} sees a crossing nearer than {dispute[1]} does")
        left, right, far_right, far_left = track.outline(END_MARGIN_M)
        left, right = (left + nearer_m - shift_m) * turn, (right + nearer_m - shift_m) * turn
        outline = left, right, (far_right - shift_m) * turn, (far_left - shift_m) * turn

        def sigma_m(edge: int, point_m: complex) -> float:
            return math.hypot(track.sigma_m(edge, point_m / turn + shift_m, dt_s, step), spread_m)

        def answer(contact: Contact | None) -> _Answer:
            if contact is None:
                return _CLEAR
            along_m = sigma_m(contact.edge, contact.point_m) / max(contact.incidence, MIN_INCIDENCE)
            return _Answer(contact.distance_m, along_m, track_id, seen_ns, lost)

        straight = answer(first_contact(outline, complex(self._front_m)))
        bent = answer(corridor_contact(outline, self._front_m, self._settings.vehicle_width_m, curvature))
        middle, width_m, across = (left + right) / 2, abs(left - right), outline[2] - right
        normal = (left - right) / (1j * width_m)
        row = (
            middle.real,
            middle.imag,
            0.0,
            track_id,
            TENTATIVE if not track.confirmed else LOST if lost else CONFIRMED,
            cmath.phase(normal),
            cmath.phase(across),
            width_m,
            (across / normal).real,
            sigma_m(NEAR, middle),
            straight.distance_m,
            bent.distance_m,
            (now_ns - seen_ns) / 1e6,
            (now_ns - track.birth[0]) / 1e6,
            sum(
                1 << bit for bit, name in zip(range(32), self._watches, strict=False) if name in track.seen_ns
            ),
        )
        return (row, straight, bent) if track.confirmed else (row, _CLEAR, _CLEAR)

    def _fault(self, observation: Observation, now_ns: int) -> str:
        """Why an observation cannot be used, if it cannot."""
        late_ns = now_ns - observation.stamp_ns
        if not -EARLY_NS <= late_ns <= self._settings.max_delay_ms * 1e6:
            if observation.stamp_ns == 0:
                return "its stamps are zero; make its driver stamp with the ROS clock"
            error = f"{max(1, round(abs(late_ns) / 1e9))} s {'behind' if late_ns > 0 else 'ahead of'}"
            return (
                f"its stamps are {error} the ROS clock; "
                f"synchronise its clock or set sensors.{observation.sensor}.time_offset_ms"
            )
        return "" if all(map(_well_formed, observation.detections)) else "its detections are malformed"

    def _follow_clock(self, now_ns: int) -> None:
        if self._now_ns is not None and now_ns < self._now_ns - REORDER_NS:
            self.reset()
        self._now_ns = now_ns if self._now_ns is None else max(now_ns, self._now_ns)

    def _watch(self, sensor: str) -> SensorWatch:
        if sensor not in self._watches:
            self._watches[sensor] = SensorWatch(sensor, int(self._settings.silence_ms * 1e6))
        return self._watches[sensor]

    def _name_tracks(self, before: tuple[Track, ...]) -> None:
        """Number new tracks. One that a late observation merely started earlier keeps its number."""
        after = self._scenes[-1].tracks
        births = {track.birth for track in after}
        gone = [track for track in before if track.birth not in births]
        ids = {}
        for track in after:
            if track.birth in self._ids:
                ids[track.birth] = self._ids[track.birth]
            elif former := next((old for old in gone if same_crossing(old, track)), None):
                ids[track.birth] = self._ids[former.birth]
                gone = [old for old in gone if old is not former]
            else:
                ids[track.birth] = next(self._next_id)
        self._ids = ids


def _order(observation: Observation) -> tuple[int, str]:
    return observation.stamp_ns, observation.sensor


def _well_formed(d: Detection) -> bool:
    finite = math.isfinite(d.x_m + d.y_m + d.heading_rad + d.stripe_rad + d.width_m + d.depth_m)
    sizes = d.width_m, d.near_sigma_m, d.far_sigma_m, d.heading_sigma_rad
    return finite and all(size > 0 for size in sizes) and d.depth_m >= 0 and 0 <= d.score <= 1


def _state(answer: _Answer) -> State:
    if answer.track_id is None:
        return "clear" if answer is _CLEAR else "blind"
    return "crossing" if answer.distance_m > 0 else "on_crossing"
