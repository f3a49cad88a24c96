"""`crosswalk train-camera`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

log = logging.getLogger(__name__)


def train_camera(
    out: Annotated[
        Path, typer.Option("--out", metavar="FILE", help="The weights; use them as camera.check.")
    ],
    folders: Annotated[
        list[Path] | None, typer.Argument(metavar="[FOLDER]...", help="Images with a labels.json.")
    ] = None,
    hold_out: Annotated[
        list[str] | None,
        typer.Option("--hold-out", metavar="PLACE", help="Leave a place out; may be repeated."),
    ] = None,
    folds: Annotated[int, typer.Option(min=0, help="Also cross-validate by place, in this many folds.")] = 0,
    scenes: Annotated[int, typer.Option(min=0, help="Generated pictures to add.")] = 5000,
) -> None:
    """Train the camera's classifier on labelled images and generated scenes. Needs no torch."""
    from crosswalk_tracker.lab.classifier.train import TrainingSet
    from crosswalk_tracker.lab.evaluation.labels import read_labels
    from perception_io.errors import unknown_name
    from perception_io.outputs import replacing

    labels = read_labels(folders) if folders else {}
    places = {label.place for label in labels.values()}
    for place in set(hold_out or ()) - places:
        raise unknown_name("place", place, places)
    kept = {path: label for path, label in labels.items() if label.place not in (hold_out or ())}
    training_set = TrainingSet(kept, scenes)
    with replacing(out) as temporary:
        training_set.train().save(temporary)
    log.info("wrote %s", out)
    if folds:
        tally = training_set.cross_validate(folds)
        print(", ".join(f"{name} {value:.3g}" for name, value in (tally.scores() | vars(tally)).items()))
