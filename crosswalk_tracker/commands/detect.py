"""`crosswalk detect`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from crosswalk_tracker.commands import options


def detect(
    inputs: Annotated[
        list[Path], typer.Argument(metavar="IMAGE...", help="Pictures, videos, or folders of them.")
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print a line of JSON for each picture.")] = False,
    out: Annotated[
        Path | None, typer.Option("--out", metavar="DIR", help="Write annotated pictures and videos here.")
    ] = None,
    calibration: options.Calibration = None,
    fov: options.Fov = None,
    camera_height: options.CameraHeight = None,
    camera_pitch: options.CameraPitch = None,
    params: options.Params = None,
    overrides: options.Overrides = None,
) -> None:
    """Find crossings in pixels; in metres too, given --camera-height and either --calibration or --fov."""
    from crosswalk_tracker.offline.detect import FileDetector, find_files
    from crosswalk_tracker.pipeline.settings import load
    from perception_io.errors import InputError
    from perception_io.inputs import output_names

    camera = options.camera_overrides(calibration, fov, camera_height, camera_pitch)
    detector = FileDetector(load(params, None, [*camera, *(overrides or ())]))
    files, failed = find_files(inputs), False
    targets = [out / name for name in output_names(files)] if out else [None] * len(files)
    for file, target in zip(files, targets, strict=True):
        try:
            for result in detector.results(file, target):
                print(json.dumps(result) if as_json else _in_words(result), flush=True)
        except (InputError, FileNotFoundError, PermissionError) as error:
            typer.echo(f"error: {error}", err=True)
            failed = True
    raise typer.Exit(failed)


def _in_words(result: dict[str, Any]) -> str:
    where = result["file"] + (f" at {result['time_s']:.2f} s" if "time_s" in result else "")
    found = [_crossing_in_words(crosswalk) for crosswalk in result["crosswalks"]]
    nothing = f"blind: {result['blind']}" if "blind" in result else "no crossing"
    return f"{where}: {'; '.join(found) or nothing}"


def _crossing_in_words(crosswalk: dict[str, Any]) -> str:
    if "x_m" not in crosswalk:
        u, v = zip(*crosswalk["polygon_px"], strict=True)
        place = f"in columns {min(u):.0f} to {max(u):.0f}, rows {min(v):.0f} to {max(v):.0f}"
    elif crosswalk["distance_m"] is None:
        place = f"off the path, {crosswalk['x_m']:.1f} m ahead and {abs(crosswalk['y_m']):.1f} m aside"
    elif crosswalk["near_sigma_m"] is None:
        place = f"within {crosswalk['distance_m']:.1f} m, its near edge hidden"
    else:
        place = f"at {crosswalk['distance_m']:.1f} +/- {crosswalk['near_sigma_m']:.1f} m"
    return f"crossing {place} (score {crosswalk['score']:.2f})"
