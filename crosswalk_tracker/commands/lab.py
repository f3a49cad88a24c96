"""`crosswalk demo`, `generate` and `experiment`, which all work on generated drives."""

import logging
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from crosswalk_tracker.commands import options

log = logging.getLogger(__name__)


def demo(
    out: options.Out = Path("out/demo"), view: options.View = False, overrides: options.Overrides = None
) -> None:
    """Generate a drive, play it through the live nodes, count the distance down, and write a report."""
    from crosswalk_tracker.lab.demo import run_demo
    from crosswalk_tracker.pipeline.settings import load

    # At idle priority, a busy computer would label no scan at all.
    run_demo(out, load(overrides=["realtime.idle_segmentation=false", *(overrides or ())]), view)


def generate(
    out: options.Out,
    seed: Annotated[int, typer.Option(min=0, help="Chooses the street, the mounts and the noise.")] = 0,
    varied: Annotated[bool, typer.Option("--varied", help="Let the seed choose the conditions too.")] = False,
    overrides: options.Overrides = None,
) -> None:
    """Generate a drive: a bag with camera, LiDAR and odometry, and the exact distances.

    For example: --set speed_kmh=50 --set beams=16 --set crossings_m=[40,70]
    """
    from crosswalk_tracker.lab.simulation.drive import Drive
    from crosswalk_tracker.lab.simulation.spec import DriveSpec
    from perception_io.settings.parameters import load_settings

    spec = load_settings(DriveSpec, [], overrides or [])
    Drive(seed, DriveSpec.varied(seed, **spec.model_dump(exclude_unset=True)) if varied else spec).write(out)
    typer.echo(f"Wrote {out}", err=True)


def experiment(
    out: options.Out,
    drives: Annotated[int, typer.Option(min=1, max=1000, help="How many drives to generate.")] = 10,
    seed: Annotated[int, typer.Option(min=0, help="Of the first drive.")] = 0,
    workers: options.Workers = 0,
    params: options.Params = None,
    overrides: options.Overrides = None,
) -> None:
    """Repeat the paper's comparison of one detector with three, on generated drives."""
    from crosswalk_tracker.lab.experiment import design, findings
    from crosswalk_tracker.lab.experiment.trial import run_trials
    from crosswalk_tracker.lab.simulation.drive import Drive
    from crosswalk_tracker.offline.timing import measure_task_ms
    from crosswalk_tracker.pipeline.settings import load
    from perception_io.batch.pool import map_jobs
    from perception_io.console import print_table, progress
    from perception_io.outputs import replacing

    settings = load(params, None, overrides or ())
    with replacing(out / "report.html") as page:
        task_ms = measure_task_ms(Drive(seed, design.drive_spec(seed, design.USUAL_HZ)), settings)
        scenarios = design.scenarios(task_ms["camera"])
        trials = map_jobs(partial(run_trials, settings, scenarios), list(range(seed, seed + drives)), workers)
        results = list(progress(trials, "drives", drives))
        findings.write_page(page, results, scenarios)
    for scenario in scenarios:
        print(findings.title(scenario))
        print_table(findings.COLUMNS, findings.rows(results, scenario))
    log.info("wrote %s", out / "report.html")
