"""`crosswalk run` on many recordings."""

import logging
from functools import partial
from pathlib import Path

from crosswalk_tracker.pipeline.settings import Settings
from perception_io.batch.fleet import Process, run_fleet
from perception_io.batch.index import INDEX, raise_if_failed, write_index

log = logging.getLogger(__name__)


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
