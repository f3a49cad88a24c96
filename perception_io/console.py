"""What both command lines share: one-line errors and progress on stderr."""

import logging
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

import typer

from perception_io.errors import InputError

T = TypeVar("T")

EXTRAS = {"torch": "torch", "triton": "gpu", "ray": "cluster", "rerun": "view"}
"""The optional libraries, and the extra that installs each."""


def new_app(summary: str) -> typer.Typer:
    """A command group with plain help, which needs no slow import."""
    return typer.Typer(
        help=summary,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )


def run(app: typer.Typer) -> None:
    """Run a command line, turning bad input into one line and exit status 1."""
    logging.basicConfig(format="%(message)s", level=logging.WARNING)
    for package in ("perception_io", "crosswalk_tracker", "spvnas_pipeline"):
        logging.getLogger(package).setLevel(logging.INFO)
    try:
        app()
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
    except ModuleNotFoundError as error:
        if error.name not in EXTRAS:
            raise
        sys.exit(
            f"error: this needs {error.name}; in the project's folder: pip install '.[{EXTRAS[error.name]}]'"
        )


def print_table(columns: Sequence[str], body: Iterable[Sequence[str]]) -> None:
    """Aligned plain text on stdout, never wrapped, so that it can be piped."""
    lines = [columns, *body]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())
    print()


def progress(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yield `items` under a progress bar, which is drawn only on a terminal."""
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import track

    console = Console(stderr=True)
    yield from track(
        items, escape(description), total, console=console, transient=True, disable=not console.is_terminal
    )
