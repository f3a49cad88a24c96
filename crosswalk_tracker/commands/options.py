"""Options that several subcommands share."""

from pathlib import Path
from typing import Annotated

import typer

Params = Annotated[Path | None, typer.Option("--params", metavar="FILE", help="ROS 2 parameter file.")]
Schedule = Annotated[
    Path | None, typer.Option("--schedule", metavar="FILE", help="Schedule table; by default the paper's.")
]
Overrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="One setting; may be repeated.")
]
Out = Annotated[Path, typer.Option("--out", metavar="DIR", help="Folder for the results.")]
