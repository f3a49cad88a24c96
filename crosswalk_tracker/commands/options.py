"""Options that several subcommands share."""

import json
from pathlib import Path
from typing import Annotated

import typer

UNSTATED_PITCH_SIGMA_DEG = 4

Params = Annotated[Path | None, typer.Option("--params", metavar="FILE", help="ROS 2 parameter file.")]
Schedule = Annotated[
    Path | None, typer.Option("--schedule", metavar="FILE", help="Schedule table; by default the paper's.")
]
Overrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="One setting; may be repeated.")
]
Out = Annotated[Path, typer.Option("--out", metavar="DIR", help="Folder for the results.")]
View = Annotated[bool, typer.Option("--view", help="Show it in a Rerun window; needs the `view` extra.")]
Workers = Annotated[int, typer.Option("--workers", min=0, help="Processes to use; 0 for one a core.")]

Calibration = Annotated[
    Path | None, typer.Option("--calibration", metavar="FILE", help="ROS or OpenCV calibration file.")
]
Fov = Annotated[
    float | None, typer.Option("--fov", metavar="DEG", help="Horizontal field of view, if there is no file.")
]
CameraHeight = Annotated[
    float | None, typer.Option("--camera-height", metavar="M", help="Height of the camera above the road.")
]
CameraPitch = Annotated[
    float | None, typer.Option("--camera-pitch", metavar="DEG", help="How far the camera looks down.")
]
Fps = Annotated[float | None, typer.Option("--fps", help="Frame rate of a picture folder or a video.")]


def camera_overrides(
    calibration: Path | None, fov_deg: float | None, height_m: float | None, pitch_deg: float | None
) -> list[str]:
    """The settings that the camera options stand for."""
    if pitch_deg is not None and height_m is None:
        raise typer.BadParameter("--camera-pitch needs --camera-height")
    values = {
        "calibration_file": calibration and str(calibration),
        "hfov_deg": fov_deg,
        "mount": None if height_m is None else {"xyz_m": [0, 0, height_m], "rpy_deg": [0, pitch_deg or 0, 0]},
    }
    # A pitch that nobody states is left to the lane lines' vanishing point.
    guessed = height_m is not None and pitch_deg is None
    return [f"camera.mount_sigma_deg={UNSTATED_PITCH_SIGMA_DEG}"] * guessed + [
        f"sensors.camera.{name}={json.dumps(value, ensure_ascii=False)}"
        for name, value in values.items()
        if value is not None
    ]
