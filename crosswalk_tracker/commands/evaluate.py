"""`crosswalk evaluate`."""

import csv
import json
import logging
from pathlib import Path
from typing import Annotated

import typer

from crosswalk_tracker.commands import options

log = logging.getLogger(__name__)


def evaluate(
    folders: Annotated[
        list[Path],
        typer.Argument(
            metavar="FOLDER...",
            help="Images with a labels.json, bags with a distances.csv, or folders of either.",
        ),
    ],
    out: options.Out,
    each_sensor: Annotated[
        bool, typer.Option("--each-sensor", help="Also play each drive with one sensor at a time.")
    ] = False,
    params: options.Params = None,
    schedule: options.Schedule = None,
    overrides: options.Overrides = None,
) -> None:
    """Score labelled images or drives with truth, and show each miss and false detection as a picture."""
    from crosswalk_tracker.pipeline.settings import load
    from perception_io.console import print_table
    from perception_io.outputs import csv_text, replacing

    settings = load(params, schedule, overrides or ())
    drives = _drives_in(folders)
    with replacing(out) as folder:
        folder.mkdir()
        if drives:
            from crosswalk_tracker.lab.evaluation.drives import evaluate_drives, frame_table, score_table

            runs = evaluate_drives(drives, settings, each_sensor, folder)
            for name, (columns, rows) in (("scores", score_table(runs)), ("frames", frame_table(runs))):
                print_table(columns, rows)
                with (folder / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
                    csv.writer(file).writerows([columns, *([csv_text(row[0]), *row[1:]] for row in rows)])
        else:
            from crosswalk_tracker.lab.evaluation.images import evaluate_images

            scores = evaluate_images(folders, settings.camera, folder)
            print_table(["score", "value"], [[name, f"{value:.3g}"] for name, value in scores.items()])
            (folder / "scores.json").write_text(json.dumps(scores, indent=2))
    log.info("wrote %s", out / "report.html")


def _drives_in(folders: list[Path]) -> list[Path]:
    """The drives in or below `folders`, or none if these hold labelled images instead."""
    from perception_io.errors import InputError

    drives: list[Path] = []
    images = False
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"{folder}: no such folder")
        truths, labels = sorted(folder.rglob("distances.csv")), any(folder.rglob("labels.json"))
        if not truths and not labels:
            raise InputError(f"{folder}: no distances.csv or labels.json in or below this folder")
        drives, images = drives + [truth.parent for truth in truths], images or labels
    if drives and images:
        raise InputError("found both drives and labelled images; evaluate one kind at a time")
    return list(dict.fromkeys(drives))
