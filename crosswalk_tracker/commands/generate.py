"""`crosswalk generate`."""

from typing import Annotated

import typer

from crosswalk_tracker.commands.options import Out, Overrides


def generate(
    out: Out,
    seed: Annotated[int, typer.Option(min=0, help="Chooses the street, the mounts and the noise.")] = 0,
    varied: Annotated[bool, typer.Option("--varied", help="Let the seed choose the conditions too.")] = False,
    overrides: Overrides = None,
) -> None:
    """Generate a drive: a bag with camera, LiDAR and odometry, and the exact distances.

    For example: --set speed_kmh=50 --set beams=16 --set crossings_m=[40,70]
    """
    from crosswalk_tracker.simulation.drive import Drive
    from crosswalk_tracker.simulation.spec import DriveSpec
    from perception_io.parameters import load_settings

    spec = load_settings(DriveSpec, [], overrides or [])
    Drive(seed, DriveSpec.varied(seed, **spec.model_dump(exclude_unset=True)) if varied else spec).write(out)
    typer.echo(f"Wrote {out}", err=True)
