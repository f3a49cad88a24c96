"""`spvnas evaluate`"""

from pathlib import Path
from typing import Annotated

import typer

from spvnas_pipeline.commands.options import Data, Overrides, Params


def evaluate(
    data: Data,
    model: Annotated[str | None, typer.Option(metavar="PATH", help="By default the bundled model.")] = None,
    precision: Annotated[str, typer.Option(metavar="P", help="Number format, such as fp32.")] = "auto",
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Folder for a confusion plot and JSON.")
    ] = None,
    params: Params = None,
    overrides: Overrides = None,
) -> None:
    """Print a model's IoU by class and range on the validation sequences."""
    from perception_io.console import print_table, progress
    from perception_io.errors import InputError
    from perception_io.settings.parameters import load_settings
    from spvnas_pipeline.segmenter import Segmenter
    from spvnas_pipeline.training.class_map import read_class_map
    from spvnas_pipeline.training.data.dataset import validation_scans
    from spvnas_pipeline.training.scoring import evaluation
    from spvnas_pipeline.training.settings import Recipe

    recipe = load_settings(Recipe, params or [], overrides or [])
    class_map, scans = read_class_map(recipe.data.classes), validation_scans(data, recipe.data)
    if not scans:
        raise InputError(f"{data}: data.validation is empty, so there is nothing to score")
    segmenter = Segmenter(model, precision, recipe.machine.device, recipe.machine.backend)
    labelled = (scan.read(class_map) for scan in progress(scans, "Scoring"))
    confusion = evaluation.score(segmenter, labelled, class_map)
    rows = evaluation.table(confusion)
    print_table(evaluation.COLUMNS, [["-" if cell is None else str(cell) for cell in row] for row in rows])
    if out:
        evaluation.write_results(confusion, scans, model or "The bundled model", out)
