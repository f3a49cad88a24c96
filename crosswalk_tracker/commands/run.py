"""`crosswalk run`."""

import logging
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from crosswalk_tracker.commands import options

log = logging.getLogger(__name__)


def run(
    recordings: Annotated[
        list[Path],
        typer.Argument(metavar="BAG...", help="Bags, videos, picture folders, or folders of bags."),
    ],
    out: options.Out,
    segment: Annotated[bool, typer.Option("--segment", help="Also label every LiDAR point.")] = False,
    write_bag: Annotated[bool, typer.Option("--write-bag", help="Write the output topics as a bag.")] = False,
    video: Annotated[bool, typer.Option("--video", help="Write an annotated video of each camera.")] = False,
    view: options.View = False,
    save_view: Annotated[bool, typer.Option("--save-view", help="Write view.rrd, for Rerun.")] = False,
    calibration: options.Calibration = None,
    fov: options.Fov = None,
    camera_height: options.CameraHeight = None,
    camera_pitch: options.CameraPitch = None,
    fps: options.Fps = None,
    workers: options.Workers = 0,
    ray: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Use this Ray cluster instead.")] = None,
    params: options.Params = None,
    schedule: options.Schedule = None,
    overrides: options.Overrides = None,
) -> None:
    """Play recordings through the scheduler, detectors and tracker on a virtual clock. Needs no ROS."""
    from crosswalk_tracker.pipeline.settings import load
    from perception_io.errors import InputError
    from perception_io.inputs import find_recordings, is_footage

    camera = options.camera_overrides(calibration, fov, camera_height, camera_pitch)
    settings = load(params, schedule, [*camera, *(overrides or ())])
    found = find_recordings(recordings, out)

    from crosswalk_tracker.offline.run import run_drive, run_drives

    # Among footage, the camera options are meant for it, and must not replace a bag's own calibration.
    mixed = camera and any(map(is_footage, found))
    drive = partial(
        run_drive,
        settings=settings,
        bag_settings=load(params, schedule, overrides or ()) if mixed else None,
        segment=segment,
        bag=write_bag,
        video=video,
        fps=fps,
        save_view=save_view,
    )
    if len(found) > 1 or ray:
        if view:
            raise InputError("--view shows one recording; use --save-view for many")
        run_drives(found, out, settings, drive, workers, ray)
    else:
        summary = drive(found[0], out, view=view)
        log.info("%s", "; ".join(f"{name}: {value}" for name, value in summary.items()))
        log.info("wrote %s", out / "report.html")
