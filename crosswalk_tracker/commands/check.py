"""`crosswalk check`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from crosswalk_tracker.commands.options import Overrides, Params, Schedule


def check(
    bag: Annotated[
        Path | None, typer.Argument(metavar="[BAG]", help="A bag, video or folder of pictures.")
    ] = None,
    live: Annotated[bool, typer.Option("--live", help="Listen to the running vehicle instead.")] = False,
    seconds: Annotated[float, typer.Option(min=0.5, max=3600, help="How long to listen.")] = 5.0,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON line for each finding.")] = False,
    params: Params = None,
    schedule: Schedule = None,
    overrides: Overrides = None,
) -> None:
    """Check topics, rates, QoS, clocks, transforms, calibration and intensity.

    Each finding names its fix. The exit status is 1 if any is an error.
    """
    if live == (bag is not None):
        raise typer.BadParameter("give either a bag or --live")

    from crosswalk_tracker.pipeline.settings import load

    settings = load(params, schedule, overrides or ())
    if bag:
        from crosswalk_tracker.offline.check import check_recording

        findings = check_recording(bag, settings)
    else:
        from perception_io.ros.launching.environment import require_ros

        require_ros()
        from crosswalk_tracker.nodes.check import check_live

        findings = check_live(settings, seconds)
    for finding in findings:
        if as_json:
            typer.echo(json.dumps(finding._asdict()))
            continue
        colour = {"error": "red", "warning": "yellow", "ok": "green"}[finding.level]
        typer.echo(f"{typer.style(f'{finding.level:8}', fg=colour)}{finding.subject}: {finding.text}")
        if finding.fix:
            typer.echo(f"{'':8}fix: {finding.fix}")
    if any(finding.level == "error" for finding in findings):
        raise typer.Exit(1)
