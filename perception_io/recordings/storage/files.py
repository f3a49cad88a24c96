"""Which files make up a bag, and opening each by what it holds rather than by what it is called."""

import shutil
from collections.abc import Callable
from pathlib import Path

import yaml
import zstandard

from perception_io.errors import InputError
from perception_io.inputs import BAG_SUFFIXES, METADATA, files_in, is_one_bag
from perception_io.recordings.storage import mcap, rosbag1, sqlite
from perception_io.recordings.storage.blocks import ZSTD_MAGIC, Storage

READERS: dict[bytes, type[Storage]] = {
    mcap.MAGIC: mcap.McapStorage,
    rosbag1.MAGIC: rosbag1.Rosbag1Storage,
    sqlite.MAGIC: sqlite.SqliteStorage,
}


def storage_files(path: Path, report: Callable[[str], None]) -> list[Path]:
    """The files of the bag at `path`: a folder, its metadata.yaml, or a lone file."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    folder = path.parent if path.name == METADATA else path
    if not folder.is_dir():
        return [path]
    present = files_in(folder, BAG_SUFFIXES)
    listed = _listed_files(folder)
    if any(file in present for file in listed):
        for file in listed:
            if file not in present:
                report(f"{file.name} is listed in {METADATA} but missing")
        for file in present:
            if not {file, file.with_suffix(""), file.with_name(f"{file.name}.zstd")}.intersection(listed):
                report(f"{file.name} is not listed in {METADATA}, and is not read")
        return [file for file in listed if file in present]
    if not present:
        raise InputError(f"{path}: not a bag; the folder has no .mcap, .db3 or .bag file")
    if not is_one_bag(folder):
        raise InputError(
            f"{path} holds several bags; name one of: {', '.join(file.name for file in present)}"
        )
    # A recorder that died while compressing a part leaves both forms of it.
    return [file for file in present if file.with_suffix("") not in present]


def _listed_files(folder: Path) -> list[Path]:
    """Only this list is taken from the metadata, whose QoS and storage name often contradict the files."""
    try:
        metadata = yaml.load((folder / METADATA).read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        names = metadata["rosbag2_bagfile_information"]["relative_file_paths"]
        return list(dict.fromkeys(folder / Path(name).name for name in names))
    except (OSError, yaml.YAMLError, KeyError, TypeError, ValueError):
        return []


def open_storage(path: Path, scratch: Callable[[], Path], report: Callable[[str], None]) -> Storage | None:
    """None if the format is unknown. `scratch` gives an empty folder for a working copy."""
    if _first_bytes(path).startswith(ZSTD_MAGIC):
        packed, path = path, scratch() / "unpacked"
        with packed.open("rb") as source, path.open("wb") as target:
            try:
                zstandard.ZstdDecompressor().copy_stream(source, target)
            except zstandard.ZstdError as error:
                report(f"the compressed file is damaged ({error})")
    elif logs := sqlite.unfinished_logs(path):
        report("the recorder did not close the database; what it had committed is read")
        copies = scratch()
        for file in (path, *logs):
            shutil.copyfile(file, copies / file.name)
        path = copies / path.name
    first_bytes = _first_bytes(path)
    return next(
        (reader(path, report) for magic, reader in READERS.items() if first_bytes.startswith(magic)), None
    )


def _first_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(16)
