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
    from spvnas_pipeline.training.scoring import evaluation

    evaluation.evaluate(data, _recipe(params, overrides), model, precision, out)


def _recipe(params: list[Path] | None, overrides: list[str] | None) -> "Recipe":
    from perception_io.settings.parameters import load_settings
    from spvnas_pipeline.training.settings import Recipe

    return load_settings(Recipe, params or [], overrides or [])
