"""`crosswalk schedule`."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from crosswalk_tracker.commands.options import Overrides, Params

if TYPE_CHECKING:
    from crosswalk_tracker.pipeline.settings import Settings

log = logging.getLogger(__name__)


def schedule(
    file: Annotated[Path | None, typer.Argument(help="The table; by default the paper's.")] = None,
    camera_hz: Annotated[float, typer.Option(min=1, max=1000, help="Frame rate of each camera.")] = 30,
    lidar_hz: Annotated[float, typer.Option(min=1, max=1000, help="Scan rate of each LiDAR.")] = 10,
    parallel_share: Annotated[
        float, typer.Option(min=0, max=1, help="For Amdahl's bound: the share of a task that could be split.")
    ] = 0.9,
    propose: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Time the tasks on this machine, and write a table for it to FILE."
        ),
    ] = None,
    bag: Annotated[
        Path | None, typer.Option(help="With --propose: time on this bag instead of a generated drive.")
    ] = None,
    params: Params = None,
    overrides: Overrides = None,
) -> None:
    """Validate a schedule table, draw its timeline, and predict rate and latency."""
    from crosswalk_tracker.pipeline.settings import load
    from crosswalk_tracker.schedule.summary import summary

    settings = load(params, file, overrides or ())
    if propose:
        settings = _write_proposal(settings, bag, propose)
    print(*summary(settings.schedule, {"camera": camera_hz, "lidar": lidar_hz}, parallel_share), sep="\n")


def _write_proposal(settings: "Settings", bag: Path | None, path: Path) -> "Settings":
    from contextlib import nullcontext

    from crosswalk_tracker.lab.simulation.drive import Drive
    from crosswalk_tracker.lab.simulation.spec import DriveSpec
    from crosswalk_tracker.offline.timing import measure_task_ms
    from crosswalk_tracker.pipeline.settings import load
    from crosswalk_tracker.schedule.proposal import propose
    from crosswalk_tracker.schedule.table import TYPICAL_MS
    from perception_io.outputs import replacing
    from perception_io.recordings.bags import Bag
    from perception_io.settings.parameters import dump_settings
    from perception_io.system import usable_cpus

    if path.exists():
        raise typer.BadParameter(f"{path} exists; --propose writes only a new file")
    with Bag(bag) if bag else nullcontext(Drive(0, DriveSpec())) as source:
        measured_ms = measure_task_ms(source, settings if bag else load())
    log.info("measured: %s", ", ".join(f"{task} {ms:.2f} ms" for task, ms in measured_ms.items()))
    table = propose(settings.schedule, TYPICAL_MS | measured_ms, sorted(usable_cpus()))
    settings = settings.model_copy(update={"schedule": table})
    with replacing(path) as temporary:
        temporary.write_text(dump_settings(settings, include={"schedule"}))
    return settings
