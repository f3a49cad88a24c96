"""`crosswalk run`: from each recording's messages to a folder of results."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from crosswalk_tracker.offline.clock import VirtualClock
from crosswalk_tracker.offline.sinks import AnnotatedVideos, Display, OutputBag, Sink, Tables
from crosswalk_tracker.pipeline.settings import Settings
from crosswalk_tracker.pipeline.topics import assign_topics
from crosswalk_tracker.preflight.checker import Preflight
from crosswalk_tracker.report.collector import Collector
from crosswalk_tracker.report.document import write_report
from crosswalk_tracker.report.viewer import open_viewer
from perception_io.batch.fleet import Process, run_fleet
from perception_io.batch.index import INDEX, raise_if_failed, write_index
from perception_io.errors import InputError
from perception_io.outputs import replacing
from perception_io.recordings.bag_writer import BagWriter
from perception_io.recordings.bags import Bag
from perception_io.recordings.footage import Footage, open_source
from perception_io.recordings.source import RecordLike, Source
from perception_io.settings.parameters import dump_settings
from perception_io.system import keep_large_buffers

CONFIG_FILE, CONFIG_MARK = "config.yaml", "# The settings that `crosswalk run` used."

log = logging.getLogger(__name__)


def run_drive(
    path: Path,
    out: Path,
    settings: Settings,
    segment: bool = False,
    bag: bool = False,
    video: bool = False,
    fps: float | None = None,
    view: bool = False,
    save_view: bool = False,
    bag_settings: Settings | None = None,
) -> dict[str, Any]:
    """Write the tables, the report and the settings used, and return a summary of the drive.

    `bag_settings` replace `settings` unless the recording is footage.
    """
    keep_large_buffers()
    config = out / CONFIG_FILE
    if config.is_file() and not config.read_bytes().startswith(CONFIG_MARK.encode()):
        raise InputError(f"{config} is not from a run, and would be replaced; choose another --out")
    with ExitStack() as stack:
        source = stack.enter_context(open_source(path, fps))
        chosen = bag_settings if bag_settings and isinstance(source, Bag) else settings
        settings = _settings_for(source, chosen, segment)
        folder = stack.enter_context(replacing(out, [path.resolve()]))
        folder.mkdir()
        clock = VirtualClock(settings)
        collector, preflight = Collector(settings, clock.state.ego), Preflight(settings, source.types)

        rig = clock.state.rig
        sinks: list[Sink] = [Display(collector.add, rig).add]
        sinks.append(Tables(stack, folder, settings.front_offset_m).add)
        if bag:
            sinks.append(OutputBag(stack.enter_context(BagWriter(folder / "outputs")), settings).add)
        if video:
            sinks.append(AnnotatedVideos(stack, folder, _frame_rates(source, settings)).add)
        if view or save_view:
            viewer = open_viewer(settings, view, folder / "view.rrd" if save_view else None)
            sinks.append(Display(stack.enter_context(viewer).add, rig).add)
        readers = [preflight.add]
        if segment:
            from crosswalk_tracker.offline.segmentation import Segmentation  # other runs skip its import time

            readers.append(Segmentation(clock, sinks).add)

        def records() -> Iterator[RecordLike]:
            for record in clock.records_of(source, path.name):
                yield record
                for read in readers:
                    read(record)

        for event in clock.play(records()):
            for sink in sinks:
                sink(event)
        if not collector.frames_seen:
            commonest = max(clock.problems, key=clock.problems.__getitem__, default="none was readable")
            raise InputError(f"{path}: no frame could be used; {commonest}")
        for problem in (*source.problems, *collector.notes):
            clock.note(problem)
        drops = clock.dispatcher.dropped.items()
        dropped = [f"{count} frames of {name} found no free worker" for name, count in drops]
        findings = preflight.findings(source.problems)
        write_report(folder / "report.html", collector, path.name, findings, [*clock.problems, *dropped])
        (folder / CONFIG_FILE).write_text(f"{CONFIG_MARK}\n{dump_settings(settings)}", "utf-8")
    return {
        "duration, s": round(float(collector.seconds(collector.last_ns)), 1),
        "crossings": len(collector.route.crossings),
        "blind, %": round(100 * collector.states["blind"] / collector.states.total(), 1),
        "preflight errors": sum(finding.level == "error" for finding in findings),
    }


def _settings_for(source: Source, settings: Settings, segment: bool) -> Settings:
    settings = assign_topics(settings, source.types)
    if segment and not settings.sensors_of("segmentation"):
        raise InputError("--segment needs a point cloud topic, and a segmentation row in the table")
    for name in settings.sensor_kinds() if isinstance(source, Footage) else ():
        if not (settings.sensor(name).has_lens and settings.sensor(name).mount):
            raise InputError("distances from footage need --camera-height, and --fov or --calibration")
    return settings


def _frame_rates(source: Bag | Footage, settings: Settings) -> dict[str, float]:
    duration_s = max((source.end_ns - source.start_ns) / 1e9, 1e-3)
    return {
        name: min(max((source.topics[settings.sensor(name).topic].count - 1) / duration_s, 1.0), 240.0)
        for name in settings.sensors_of("camera")
    }


def run_drives(
    inputs: list[Path],
    out: Path,
    settings: Settings,
    drive: Process,
    workers: int = 0,
    ray_address: str | None = None,
) -> None:
    """`drive(path, folder)` for each input. If it is a `partial`, its arguments count as settings."""
    arguments = [drive.args, drive.keywords] if isinstance(drive, partial) else []
    model = Path(settings.segmentation.model) if settings.segmentation.model else None
    outcomes = run_fleet(drive, inputs, out, [settings, model, arguments], workers, ray_address)
    write_index(outcomes, out, "Drives", "report.html")
    log.info("wrote %s", out / INDEX)
    raise_if_failed(outcomes, out)
