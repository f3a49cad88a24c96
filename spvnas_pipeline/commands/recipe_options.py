"""The arguments that train, search and evaluate share."""

from pathlib import Path
from typing import Annotated

import typer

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
