"""Finding the recordings and scan files under the paths that a user gives, and naming their results."""

import logging
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from perception_io.errors import InputError

PICTURE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm")
VIDEO_SUFFIXES = (".mp4", ".mov", ".m4v", ".avi", ".mkv", ".webm", ".ts", ".mts", ".mpg", ".wmv", ".h264")
SCAN_SUFFIXES = (".bin", ".pcd", ".ply", ".las", ".laz")
BAG_SUFFIXES = (".mcap", ".db3", ".bag", ".bag.active", ".mcap.zstd", ".db3.zstd", ".mcap.zst", ".db3.zst")
METADATA = "metadata.yaml"
RECEIPT = ".receipt.json"

log = logging.getLogger(__name__)


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES and not path.is_dir()


def is_scan_file(path: Path) -> bool:
    return path.suffix.lower() in SCAN_SUFFIXES and not path.is_dir()


def is_footage(path: Path) -> bool:
    """Whether this is a video, a picture, or a folder that has pictures and no bag."""
    if path.is_dir():
        return not files_in(path, BAG_SUFFIXES) and bool(files_in(path, PICTURE_SUFFIXES))
    return path.suffix.lower() in VIDEO_SUFFIXES + PICTURE_SUFFIXES


def files_in(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """In natural order, 9 before 10. Hidden files, such as the `._` files that macOS makes, are left out."""
    return [path for path in _entries(folder) if path.name.lower().endswith(suffixes) and path.is_file()]


def is_one_bag(folder: Path) -> bool:
    """Whether the folder has metadata, a single bag file, or the parts `name_0`, `name_1` and so on."""
    files = files_in(folder, BAG_SUFFIXES)
    if len(files) < 2 or (folder / METADATA).exists():
        return bool(files)
    first = stem(files[0])
    return first.endswith("_0") and all(
        re.fullmatch(re.escape(first[:-1]) + r"\d+", stem(file)) for file in files
    )


def find_recordings(paths: Iterable[Path], out: Path | None = None) -> list[Path]:
    """Bags, videos and picture folders. Other folders are searched recursively, except `out`."""
    return _find(paths, out, VIDEO_SUFFIXES, is_footage, "bag or video, and is no folder of pictures")


def find_scans(paths: Iterable[Path], out: Path | None = None) -> list[Path]:
    """Bags and scan files. Other folders are searched recursively, except `out`."""
    return _find(paths, out, SCAN_SUFFIXES, lambda _: False, f"bag or scan file ({', '.join(SCAN_SUFFIXES)})")


def stem(path: Path) -> str:
    """The name without its extension; bags may have two."""
    name = Path(os.path.normpath(path.absolute())).name
    suffix = next((suffix for suffix in BAG_SUFFIXES if name.lower().endswith(suffix)), path.suffix)
    return name if path.is_dir() else name[: len(name) - len(suffix)]


def output_names(paths: list[Path]) -> list[Path]:
    """Each input's stem. Inputs that share one keep the folders or extensions that tell them apart."""
    absolute = [Path(os.path.normpath(path.absolute())) for path in paths]
    names = [Path(stem(path)) for path in absolute]
    if not (clashing := _clashing(names)):
        return names
    # All inputs in a folder with a clash get its prefix, so that one sequence's results stay together.
    folders = {absolute[index].parent for index in clashing}
    root = os.path.commonpath(list(folders))
    for index, path in enumerate(absolute):
        if path.parent in folders:
            names[index] = path.parent.relative_to(root) / names[index]
    for index in _clashing(names):
        names[index] = names[index].with_name(absolute[index].name)
    if clashing := _clashing(names):
        raise InputError(
            f"{' and '.join(str(paths[index]) for index in clashing[:2])} would share a result; rename one"
        )
    return names


def _clashing(names: list[Path]) -> list[int]:
    keys = [str(name).lower() for name in names]  # Some file systems ignore case.
    counts = Counter(keys)
    return [index for index, key in enumerate(keys) if counts[key] > 1]


def _find(
    paths: Iterable[Path],
    out: Path | None,
    suffixes: tuple[str, ...],
    is_one_input: Callable[[Path], bool],
    kind: str,
) -> list[Path]:
    found: dict[Path, Path] = {}
    for path in paths:
        path = path.parent if path.name == METADATA else path
        skipped = {out.resolve()} - {path.resolve()} if out else set()
        below = list(_below(path, suffixes, skipped)) if path.is_dir() else [path]
        if not below and not is_one_input(path):
            raise InputError(f"{path}: the folder holds no {kind}")
        # A folder of pictures with a preview video, or with results in a subfolder, is still one input.
        if path.is_dir() and is_one_input(path) and len(files_in(path, PICTURE_SUFFIXES)) > len(below):
            below = [path]
        for entry in below:
            found.setdefault(entry.resolve(), entry)
    return list(found.values())


def _below(folder: Path, suffixes: tuple[str, ...], seen: set[Path]) -> Iterator[Path]:
    if folder.resolve() in seen:  # A link back to a folder above.
        return
    seen.add(folder.resolve())
    if not os.access(folder, os.R_OK | os.X_OK):  # Such as lost+found, at the top of a data disk.
        log.warning("%s is skipped: no permission to read it", folder)
        return
    entries = _entries(folder)
    others = [entry for entry in entries if entry.is_dir() or entry.name.lower().endswith(suffixes)]
    if is_one_bag(folder) and ((folder / METADATA).exists() or not others):
        yield folder
        return
    for entry in entries:
        if (entry / RECEIPT).exists() and not is_one_bag(entry):  # Results of an earlier run.
            continue
        if entry.is_dir():
            yield from _below(entry, suffixes, seen)
        elif entry.name.lower().endswith(suffixes + BAG_SUFFIXES):
            yield entry


def _entries(folder: Path) -> list[Path]:
    def natural(path: Path) -> list[str | int]:
        return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", path.name.lower())]

    return sorted((path for path in folder.iterdir() if not path.name.startswith(".")), key=natural)
