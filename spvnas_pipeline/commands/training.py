"""`spvnas train`, `search` and `evaluate`: the commands that read a recipe and labelled scans."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from spvnas_pipeline.training.settings import Recipe

Data = Annotated[
    Path, typer.Argument(metavar="DATA", help="Labelled scans: SemanticKITTI or nuScenes layout.")
]
Params = Annotated[
    list[Path] | None,
    typer.Option("--params", metavar="FILE", help="Recipe; may be repeated, later ones win."),
]
Overrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="One setting of the recipe.")
]
Run = Annotated[
    Path, typer.Option("--out", metavar="DIR", help="Folder for the results. A run in it resumes.")
]


def train(data: Data, out: Run, params: Params = None, overrides: Overrides = None) -> None:
    """Train a model on labelled scans. Runs under torchrun too."""
    recipe = _recipe(params, overrides)  # A mistake in it is reported before PyTorch loads.
    from spvnas_pipeline.training.loop import run

    run.train(data, recipe, out)


def search(data: Data, out: Run, params: Params = None, overrides: Overrides = None) -> None:
    """Train a supernet, then find its best network within search.max_ms or search.max_gmacs."""
    recipe = _recipe(params, overrides)
    from spvnas_pipeline.search import run

    run.search(data, recipe, out)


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
    from spvnas_pipeline.segmenter import Segmenter
    from spvnas_pipeline.training.class_map import read_class_map
    from spvnas_pipeline.training.data.dataset import validation_scans
    from spvnas_pipeline.training.scoring import evaluation

    recipe = _recipe(params, overrides)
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


def _recipe(params: list[Path] | None, overrides: list[str] | None) -> "Recipe":
    from perception_io.settings.parameters import load_settings
    from spvnas_pipeline.training.settings import Recipe

    return load_settings(Recipe, params or [], overrides or [])
