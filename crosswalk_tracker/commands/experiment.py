"""`crosswalk experiment`."""

import logging
from functools import partial
from typing import Annotated

import typer

from crosswalk_tracker.commands import options

log = logging.getLogger(__name__)


def experiment(
    out: options.Out,
    drives: Annotated[int, typer.Option(min=1, max=1000, help="How many drives to generate.")] = 10,
    seed: Annotated[int, typer.Option(min=0, help="Of the first drive.")] = 0,
    workers: options.Workers = 0,
    params: options.Params = None,
    overrides: options.Overrides = None,
) -> None:
    """Repeat the paper's comparison of one detector with three, on generated drives."""
    from crosswalk_tracker.experiment import design, findings
    from crosswalk_tracker.experiment.trial import run_trials
    from crosswalk_tracker.offline.timing import measure_task_ms
    from crosswalk_tracker.settings import load
    from crosswalk_tracker.simulation.drive import Drive
    from perception_io.console import print_table, progress
    from perception_io.outputs import replacing
    from perception_io.workers import map_jobs

    settings = load(params, None, overrides or ())
    with replacing(out / "report.html") as page:
        task_ms = measure_task_ms(Drive(seed, design.drive_spec(seed, design.USUAL_HZ)), settings)
        scenarios = design.scenarios(task_ms["camera"])
        seeds = list(range(seed, seed + drives))
        results = list(
            progress(map_jobs(partial(run_trials, settings, scenarios), seeds, workers), "drives", drives)
        )
        findings.write_page(page, results, scenarios)
    for scenario in scenarios:
        print(findings.title(scenario))
        print_table(findings.COLUMNS, findings.rows(results, scenario))
    log.info("wrote %s", out / "report.html")
