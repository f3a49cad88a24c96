"""Observations in, in any order; a safe answer out, at any time."""

import itertools
import math
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from crosswalk_tracker.core.ego import CREEP_MPS, REORDER_NS, EgoMotion
from crosswalk_tracker.core.observation import Detection, Observation
from crosswalk_tracker.core.outline import shape_of
from crosswalk_tracker.tracking.distances import Bumper, place
from crosswalk_tracker.tracking.estimate import CONFIRMED, LOST, TENTATIVE, TRACK_FIELDS, Estimate, State
from crosswalk_tracker.tracking.gate import as_detection, match_of
from crosswalk_tracker.tracking.monitors import OdometryMonitor, SensorMonitor
from crosswalk_tracker.tracking.nnf import Snapshot, advance
from crosswalk_tracker.tracking.settings import TrackerSettings
from crosswalk_tracker.tracking.track import Birth, Track
from crosswalk_tracker.tracking.update import disagreement_over

EARLY_NS = 200_000_000  # A stamp may lead a coarse simulated clock, or mark the end of a sweep.


class _Answer(NamedTuple):
    distance_m: float
    sigma_m: float = math.nan
    track_id: int | None = None
    seen_ns: int = 0
    lost: bool = False


_CLEAR, _BLIND = _Answer(math.inf), _Answer(math.nan)
_NO_ODOMETRY = EgoMotion()


class Tracker:
    """Calls must not overlap. `now_ns` is on the sensors' clock.

    Live callers also pass `steady_ns`, a monotonic clock, on which silence is then timed.
    `sensors` names those that are expected, in the order of the tracks' `sensors` bits.
    """

    def __init__(
        self, settings: TrackerSettings, ego: EgoMotion, front_offset_m: float, sensors: Iterable[str] = ()
    ) -> None:
        self._settings, self._odometry, self._front_m = settings, ego, front_offset_m
        self._expected = tuple(sensors)
        self._next_id = itertools.count(1)
        self.reset()

    @property
    def _ego(self) -> EgoMotion:
        return _NO_ODOMETRY if self._odometry_monitor.rejected else self._odometry

    def reset(self) -> None:
        """Forget everything but the ids that have been used. A clock that jumps back does this."""
        self._now_ns: int | None = None
        self._odometry_monitor = OdometryMonitor(self._odometry)
        self._forget_tracks()
        self._ids: dict[Birth, int] = {}

    def add(self, observation: Observation, now_ns: int, steady_ns: int | None = None) -> None:
        """Fuse an observation at its own stamp, replaying any newer ones. A repeat is ignored."""
        self._follow_clock(now_ns)
        steady_ns = now_ns if steady_ns is None else steady_ns
        if fault := self._fault(observation, now_ns):
            self._sensor(observation.sensor).add_frame(now_ns, steady_ns, None, fault)
            return
        self._check_odometry(observation)
        if self._is_new(observation):
            monitor = self._sensor(observation.sensor)
            monitor.add_frame(observation.stamp_ns, steady_ns, observation.view, observation.blind_reason)
            self._fuse(observation)
            self._trim_history(now_ns)

    def tick(self, now_ns: int, steady_ns: int | None = None) -> Estimate:
        """The answer, predicted to `now_ns`."""
        self._follow_clock(now_ns)
        steady_ns = now_ns if steady_ns is None else steady_ns
        seeing = [monitor for monitor in self._sensors.values() if monitor.sees(steady_ns)]
        notes = [monitor.problem(steady_ns) for monitor in self._sensors.values() if monitor not in seeing]
        ego = self._ego.at(now_ns)
        if self._odometry_monitor.rejected:
            notes.append("the odometry contradicts the sensors and is not used: check its unit and sign")
        elif ego is None:
            notes.append("no odometry on the sensors' clock: the closing speed is estimated")
        rows, ahead, on_path = self._place_tracks(now_ns, ego.curvature if ego else 0.0, notes)

        searched = any(monitor.has_searched(self._settings.confirm_evidence) for monitor in seeing)
        if seeing and not any(monitor.ahead_m for monitor in seeing):
            notes.append("no sensor sees the road straight ahead")
        if seeing and (ahead.lost or on_path.lost):
            notes.append("a crossing is out of sight, and there is no odometry to follow it by")
        ahead, on_path = (
            _BLIND if not seeing or answer.lost or (answer is _CLEAR and not searched) else answer
            for answer in (ahead, on_path)
        )
        if ego and ego.velocity_mps.real < -CREEP_MPS:
            on_path = _BLIND

        reaches_m = [monitor.ahead_m - self._front_m for monitor in seeing if monitor.ahead_m]
        reaches_m += [answer.distance_m for answer in (ahead, on_path) if answer.track_id]
        seen_ns = (
            ahead.seen_ns if ahead.track_id else max((monitor.stamp_ns for monitor in seeing), default=0)
        )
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
            notes=tuple(dict.fromkeys(notes)),
        )

    def _place_tracks(self, now_ns: int, curvature: float, notes: list[str]) -> tuple[list, _Answer, _Answer]:
        """Rows of `TRACK_FIELDS`, and the first confirmed crossing straight ahead and on the path."""
        snapshot = self._snapshots[-1]
        bumper = Bumper(self._front_m, self._settings.vehicle_width_m, curvature)
        dt_s, step = (now_ns - snapshot.stamp_ns) / 1e9, self._ego.step(snapshot.stamp_ns, now_ns)
        if len(snapshot.tracks) == self._settings.max_tracks:
            notes.append("tracker.max_tracks is reached: the farthest crossings are dropped")
        rows, ahead, on_path = [], _CLEAR, _CLEAR
        for track in snapshot.tracks:
            track_id, seen_ns, lost = self._ids[track.birth], track.last_seen_ns, track.is_lost(now_ns, step)
            disagreement = disagreement_over(track, now_ns) if track.confirmed else None
            if disagreement:
                nearer, farther, *_ = disagreement
                notes.append(f"sensors disagree: {nearer} sees a crossing nearer than {farther}")
            placed = place(track, dt_s, step, disagreement, bumper)
            if track.confirmed and placed.ahead.metres < ahead.distance_m:
                ahead = _Answer(*placed.ahead, track_id, seen_ns, lost)
            if track.confirmed and placed.on_path.metres < on_path.distance_m:
                on_path = _Answer(*placed.on_path, track_id, seen_ns, lost)
            x_m, y_m, *shape = shape_of(placed.outline)
            state = TENTATIVE if not track.confirmed else LOST if lost else CONFIRMED
            distances_m = placed.sigma_m, placed.ahead.metres, placed.on_path.metres
            ages_ms = (now_ns - seen_ns) / 1e6, (now_ns - track.birth[0]) / 1e6
            sensors = sum([self._sensors[name].bit for name in track.seen_ns])
            rows.append((x_m, y_m, 0.0, track_id, state, *shape, *distances_m, *ages_ms, sensors))
        return sorted(rows, key=lambda row: math.hypot(row[0], row[1])), ahead, on_path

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

    def _check_odometry(self, observation: Observation) -> None:
        """Rejecting the odometry voids the tracks that it has moved, and the search so far."""
        was_rejected = self._odometry_monitor.rejected
        self._odometry_monitor.add(observation)
        if self._odometry_monitor.rejected and not was_rejected:
            self._forget_tracks()

    def _is_new(self, observation: Observation) -> bool:
        is_expired = observation.stamp_ns <= self._snapshots[0].frames_ns.get(observation.sensor, -1)
        return not is_expired and _order(observation) not in map(_order, self._observations)

    def _fuse(self, observation: Observation) -> None:
        """Rewind to the observation's stamp, and run the filter from there over all later ones."""
        if len(observation.detections) > self._settings.max_tracks:
            nearest = sorted(observation.detections, key=lambda d: math.hypot(d.x_m, d.y_m))
            observation = replace(observation, detections=tuple(nearest[: self._settings.max_tracks]))
        before = self._snapshots[-1].tracks
        index = bisect_left(self._observations, _order(observation), key=_order)
        self._observations.insert(index, observation)
        del self._snapshots[index + 1 :]
        for pending in self._observations[index:]:
            self._snapshots.append(advance(self._snapshots[-1], pending, self._ego, self._settings))
        self._number_tracks(before)

    def _trim_history(self, now_ns: int) -> None:
        """Forget what no observation that is still accepted could precede."""
        oldest_ns = now_ns - int(self._settings.max_delay_ms * 1e6) - REORDER_NS
        expired = bisect_left(self._observations, (oldest_ns, ""), key=_order)
        del self._observations[:expired], self._snapshots[:expired]

    def _forget_tracks(self) -> None:
        self._observations: list[Observation] = []
        self._snapshots = [Snapshot(0, (), {})]  # Before and after each of the observations.
        self._sensors: dict[str, SensorMonitor] = {}
        for name in self._expected:
            self._sensor(name)

    def _follow_clock(self, now_ns: int) -> None:
        if self._now_ns is not None and now_ns < self._now_ns - REORDER_NS:
            self.reset()
        self._now_ns = now_ns if self._now_ns is None else max(now_ns, self._now_ns)

    def _sensor(self, sensor: str) -> SensorMonitor:
        if sensor not in self._sensors:
            bit = (1 << len(self._sensors)) & 0xFFFFFFFF
            self._sensors[sensor] = SensorMonitor(sensor, bit, int(self._settings.silence_ms * 1e6))
        return self._sensors[sensor]

    def _number_tracks(self, before: tuple[Track, ...]) -> None:
        """Number new tracks. One that a late observation merely started earlier keeps its number."""
        after = self._snapshots[-1].tracks
        births = {track.birth for track in after}
        gone = [track for track in before if track.birth not in births]
        ids = {}
        for track in after:
            if track.birth in self._ids:
                ids[track.birth] = self._ids[track.birth]
            elif former := next((old for old in gone if match_of(old, as_detection(track))), None):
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
