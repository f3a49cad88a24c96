"""Writing results: replacing earlier ones only on success, and escaping CSV cells."""

import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from perception_io.errors import InputError


@contextmanager
def replacing(path: Path | str, inputs: Collection[Path] = ()) -> Iterator[Path]:
    """A path to create a file or folder at, which takes the place of `path` only if the block succeeds.

    A folder is merged into an existing one, so files that the block did not write are never deleted.
    Nothing is written if one of `inputs`, which are resolved paths, would be replaced.
    """
    target = Path(path).resolve()
    beside = target if target.is_dir() else target.parent  # A rename cannot leave its file system.
    beside.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=beside) as scratch:
        temporary = Path(scratch, target.name)
        yield temporary
        moves = list(_moves(temporary, target))
        for _, destination in moves:
            if destination in inputs:
                raise InputError(f"a result would replace the input {destination}; choose another --out")
        for source, destination in moves:
            source.replace(destination)


def _moves(source: Path, target: Path) -> Iterator[tuple[Path, Path]]:
    if target.exists() and source.is_dir() != target.is_dir():
        raise InputError(f"cannot write {target}: a {'folder' if target.is_dir() else 'file'} is in the way")
    if target.is_dir():
        for entry in source.iterdir():
            yield from _moves(entry, target / entry.name)
    else:
        yield source, target


def csv_text(value: str) -> str:
    """A cell for `csv.writer` that a spreadsheet shows as text and never runs as a formula."""
    is_formula = value.lstrip().startswith(("=", "+", "-", "@")) or value.startswith(("\t", "\r"))
    return f"'{value}" if is_formula else value
