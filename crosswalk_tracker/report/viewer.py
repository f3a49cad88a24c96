"""The same things as in rviz, in Rerun: crossings, the distance, overlays and labelled points."""

import math
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from crosswalk_tracker.core.observation import Observation
from crosswalk_tracker.pipeline.outputs.markers import in_words, outline_and_band
from crosswalk_tracker.pipeline.outputs.topics import MARKER_PERIOD_NS
from crosswalk_tracker.pipeline.settings import Settings
from crosswalk_tracker.report.events import Overlay, Points, measured_m
from crosswalk_tracker.tracking.estimate import CONFIRMED, Estimate
from perception_io.errors import InputError
from perception_io.html.page import jpeg

GREEN, AMBER, GREY, BLUE = (26, 230, 77), (255, 179, 26), (150, 150, 150), (80, 160, 245)
LIFT_M = 0.05  # Above the road's points.


@contextmanager
def open_viewer(settings: Settings, window: bool, path: Path | None) -> Iterator["Viewer"]:
    """Shows in a window on this host, which stays open afterwards, and records to `path`."""
    # Rerun sends no usage statistics under CI. Its only other switch would change the user's own settings.
    os.environ["CI"] = "true"
    os.environ.pop("FORCE_RERUN_ANALYTICS", None)
    try:
        import rerun
        import rerun_cli
    except ImportError:
        raise InputError("viewing needs Rerun: pip install rerun-sdk") from None

    stream = rerun.RecordingStream("crosswalk_perception")
    sinks: list[Any] = [rerun.FileSink(path)] if path else []
    if window:
        if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
            raise InputError("--view needs a display; use --save-view, and open the file with `rerun`")
        # The environment need not be activated, so the viewer may not be on the PATH.
        program = shutil.which("rerun", path=Path(rerun_cli.__file__).parent)
        rerun.spawn(recording=stream, connect=False, hide_welcome_screen=True, executable_path=program)
        sinks.append(rerun.GrpcSink())
    stream.set_sinks(*sinks)
    try:
        yield Viewer(rerun, stream, settings)
    finally:
        stream.disconnect()


class Viewer:
    """Everything is drawn in the base frame."""

    def __init__(self, rerun: Any, stream: Any, settings: Settings) -> None:
        self._rerun, self._stream = rerun, stream
        self._front_m = settings.front_offset_m
        self._drawn_ns = 0
        views = rerun.blueprint
        cameras = settings.sensors_of("camera")
        eye = views.EyeControls3D(position=(-14, 0, 12), look_target=(14, 0, 0), eye_up=(0, 0, 1))
        scene = views.Spatial3DView(origin="base", name="Road", eye_controls=eye, background=(20, 24, 29))
        pictures = [views.Spatial2DView(origin=f"overlay/{name}", name=name) for name in cameras]
        plot = views.TimeSeriesView(origin="metres", name="Distance, m")
        layout = views.Horizontal(scene, views.Vertical(*pictures, plot))
        stream.send_blueprint(views.Blueprint(layout, collapse_panels=True))
        stream.log("base", rerun.ViewCoordinates.FLU, static=True)
        stream.log("metres/distance", rerun.SeriesLines(colors=BLUE, widths=2), static=True)
        for name in settings.sensor_kinds():
            stream.log(f"metres/detected/{name}", rerun.SeriesPoints(marker_sizes=2), static=True)

    def add(self, event: object) -> None:
        """Take any event of a run. Those that it does not show are passed over."""
        rerun = self._rerun
        match event:
            case Estimate() if not 0 <= event.stamp_ns - self._drawn_ns < MARKER_PERIOD_NS:
                self._draw_estimate(event)
            case Observation() if ahead_m := measured_m(event, self._front_m):
                self._log(event.stamp_ns, {f"metres/detected/{event.sensor}": rerun.Scalars(min(ahead_m))})
            case Overlay():
                picture = rerun.EncodedImage(contents=jpeg(event.draw()), media_type="image/jpeg")
                self._log(event.stamp_ns, {f"overlay/{event.sensor}": picture})
            case Points(stamp_ns, xyz, rgb):
                finite = np.isfinite(xyz).all(axis=1)
                points = rerun.Points3D(xyz[finite], colors=rgb[finite] << 8 | 0xFF, radii=0.03)
                self._log(stamp_ns, {"base/points": points})

    def _draw_estimate(self, estimate: Estimate) -> None:
        self._drawn_ns, rerun = estimate.stamp_ns, self._rerun
        outlines, colours, bands = [], [], []
        for track in estimate.tracks:
            (corners, band), confirmed = outline_and_band(track), track["state"] == CONFIRMED
            outlines.append(_loop(corners))
            colours.append(GREEN if confirmed else GREY)
            if confirmed:
                bands.append(_loop(band))
        reach_m = estimate.distance_m if math.isfinite(estimate.distance_m) else 0.0
        ray = [(self._front_m, 0, LIFT_M), (self._front_m + reach_m, 0, LIFT_M)]
        self._log(
            estimate.stamp_ns,
            {
                "base/crossings": rerun.LineStrips3D(outlines, colors=colours, radii=0.06),
                "base/two_sigma": rerun.LineStrips3D(bands, colors=AMBER, radii=0.04),
                "base/distance": rerun.LineStrips3D(
                    [ray], colors=BLUE, radii=0.05, labels=in_words(estimate)
                ),
                "metres/distance": rerun.Scalars(reach_m if reach_m == estimate.distance_m else math.nan),
            },
        )

    def _log(self, stamp_ns: int, entities: dict[str, Any]) -> None:
        self._stream.set_time("stamp", timestamp=np.datetime64(stamp_ns, "ns"))
        for name, entity in entities.items():
            self._stream.log(name, entity)


def _loop(corners: list[complex]) -> np.ndarray:
    closed = np.append(corners, corners[0])
    return np.column_stack([closed.real, closed.imag, np.full(len(closed), LIFT_M)])
