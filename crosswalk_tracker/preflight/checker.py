"""The preflight: takes records as they come, in bounded memory, and says what to fix."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from crosswalk_tracker.core.ego import COAST_NS
from crosswalk_tracker.pipeline.settings import Settings
from crosswalk_tracker.pipeline.state import VehicleState
from crosswalk_tracker.pipeline.topics import Types, rig_topics
from crosswalk_tracker.preflight.finding import Finding, worst_first
from crosswalk_tracker.preflight.odometry import SUBJECT, OdometryAudit
from crosswalk_tracker.preflight.sensors import CameraAudit, LidarAudit
from crosswalk_tracker.preflight.timing import TopicTiming
from perception_io.errors import InputError
from perception_io.messages.headers import stamp_ns
from perception_io.recordings.source import RecordLike

SLOWEST_ODOMETRY_HZ = 10.0
SILENT_FIX = (
    "start its driver; if it runs, its messages are too large for DDS's defaults, so run "
    "`sysctl -w net.core.rmem_max=33554432` or give it and these nodes the profile config/fastdds.xml"
)


class Preflight:
    """`settings` must have its topics assigned.

    `time_cameras` also measures each camera's clock against the odometry, which takes ten frames a
    second through optical flow. Without it, only a thinning sample of frames and scans is decoded.
    """

    def __init__(self, settings: Settings, types: Types, time_cameras: bool = False) -> None:
        # The state gets no odometry: the sampled frames are too far apart for motion to matter.
        self._state, self._rig_topics = VehicleState(settings), set(rig_topics(settings, types))
        self._sensors = {
            settings.sensor(name).topic: (CameraAudit if kind == "camera" else LidarAudit)(name, self._state)
            for name, kind in settings.sensor_kinds().items()
        }
        self._cameras = [audit for audit in self._sensors.values() if isinstance(audit, CameraAudit)]
        self._clocks = [camera.clock for camera in self._cameras if time_cameras]
        self._odometry, self._odometry_timing = OdometryAudit(), TopicTiming(SUBJECT, settings.odometry_topic)
        self._counts: Counter[str] = Counter()
        self._refused: Counter[str] = Counter()
        self._reasons: dict[str, str] = {}
        self._end_ns = 0

    def warm_up(self) -> None:
        """Load the detectors' kernels now, so that live messages are not lost while they load."""
        for audit in self._sensors.values():
            audit.task.warm_up()

    def add(self, record: RecordLike) -> None:
        topic, self._end_ns = record.topic, record.arrival_ns
        self._counts[topic] += 1
        try:
            if topic in self._sensors:
                self._sensors[topic].add(record.message(), record.arrival_ns)
            elif topic == self._odometry_timing.topic:
                self._add_motion(record.message(), record.arrival_ns)
            elif topic in self._rig_topics:
                self._state.add(record)
        except InputError as error:
            self._refused[topic] += 1
            self._reasons[topic] = str(error)

    def findings(self, problems: Iterable[str] = ()) -> list[Finding]:
        """The worst first. `problems` are those of the recording itself."""
        fix = "what is lost cannot be restored; stop the recorder before cutting its power"
        found = [Finding("warning", "recording", problem, fix) for problem in problems]
        for topic, audit in self._sensors.items():
            found += self._refusals(audit.name, topic, is_used=audit.is_decodable)
            found += audit.findings(self._end_ns) if audit.timing.count else ()
        for camera in self._cameras:
            found += camera.clock_findings()
        found += self._motion_findings()
        for topic in sorted(self._rig_topics & self._refused.keys()):
            found += self._refusals("calibration", topic, is_used=True)
        return worst_first(found)

    def _add_motion(self, message: Any, arrival_ns: int) -> None:
        stamp = stamp_ns(message.header)
        self._odometry_timing.add(arrival_ns, stamp)
        clocks = [clock for clock in self._clocks if not clock.is_full]
        is_due = self._odometry.is_due(stamp)
        if is_due or clocks:
            motion = self._state.rig.base_motion(message)
            if is_due:
                self._odometry.add(motion)
            for clock in clocks:
                clock.add_motion(motion)

    def _motion_findings(self) -> Iterator[Finding]:
        timing = self._odometry_timing
        if not timing.topic:
            text = "there is none, so speed is estimated and a crossing under the bonnet is soon forgotten"
            yield Finding(
                "warning", SUBJECT, text, "publish Odometry or a TwistStamped, and set odometry_topic"
            )
            return
        yield from self._refusals(SUBJECT, timing.topic, is_used=self._odometry.has_samples)
        if timing.count:
            yield from timing.findings(self._end_ns, SLOWEST_ODOMETRY_HZ, COAST_NS)
            yield from self._odometry.findings()

    def _refusals(self, subject: str, topic: str, is_used: bool) -> Iterator[Finding]:
        if not self._counts[topic]:
            yield Finding("error", subject, f"nothing arrives on {topic}", SILENT_FIX)
        elif self._refused[topic]:
            text = (
                f"{self._refused[topic]} of the messages tried on {topic} are refused: {self._reasons[topic]}"
            )
            yield Finding.of(
                "warning" if is_used else "error", subject, text, "correct what its driver publishes"
            )


def check_records(
    settings: Settings, types: Types, records: Iterable[RecordLike], problems: Iterable[str] = ()
) -> list[Finding]:
    """The whole preflight, as `crosswalk check` runs it."""
    preflight = Preflight(settings, types, time_cameras=True)
    preflight.warm_up()
    for record in records:
        preflight.add(record)
    return preflight.findings(problems)
