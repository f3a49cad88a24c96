"""Processing many recordings into a folder of results each, skipping those that are finished.

A receipt in each folder records what the results were made from, and the results themselves. They
are reused only while the input, the settings, this package and the result files are all unchanged.
"""

import hashlib
import json
import logging
import multiprocessing
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from perception_io.batch.pool import map_jobs
from perception_io.console import progress
from perception_io.errors import InputError
from perception_io.inputs import BAG_SUFFIXES, RECEIPT, files_in, output_names
from perception_io.outputs import replacing

PACKAGES = ("perception_io", "crosswalk_tracker", "spvnas_pipeline")

Summary = dict[str, Any]
Process = Callable[[Path, Path], Summary]
"""Turns a recording into a folder, which it creates, and returns its figures for the index."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    process: Process
    source: Path
    folder: Path
    fingerprint: str
    size: int
    working_directory: Path = field(default_factory=Path.cwd)
    """Settings may hold relative paths, and Ray's workers start elsewhere."""


@dataclass(frozen=True)
class Outcome:
    source: Path
    folder: Path
    summary: Summary = field(default_factory=dict)
    error: str = ""
    is_reused: bool = False


def run_fleet(
    process: Process,
    sources: list[Path],
    out: Path,
    depends_on: object,
    workers: int = 0,
    ray_address: str | None = None,
) -> list[Outcome]:
    """Process each source into a folder of `out`.

    `depends_on` is whatever else changes the results: settings, and paths whose files are then watched.
    """
    made_with = _digest([depends_on, _package_digest()])
    folders = [out.resolve() / name for name in output_names(sources)]
    sources = [source.resolve() for source in sources]
    if taken := {source if source.is_dir() else source.parent for source in sources}.intersection(folders):
        raise InputError(f"results would be mixed up with the input in {min(taken)}; choose another --out")
    jobs = []
    for source, folder in zip(sources, folders, strict=True):
        state = _file_states(source)
        size = sum(entry[1] for entry in state)
        jobs.append(Job(process, source, folder, _digest([made_with, state]), size))
    outcomes = {job.folder: outcome for job in jobs if (outcome := _reused(job))}
    if outcomes:
        log.info("%d of %d are finished already", len(outcomes), len(jobs))
    # Largest first, so that the workers finish at about the same time.
    pending = sorted((job for job in jobs if job.folder not in outcomes), key=lambda job: -job.size)
    results = map_jobs(_run_job, pending, workers, ray_address, _killed) if pending else ()
    for outcome in progress(results, "recordings", len(pending)) if len(pending) > 1 else results:
        outcomes[outcome.folder] = outcome
        if outcome.error and len(jobs) > 1:
            log.warning("failed: %s", outcome.error)
    return [outcomes[job.folder] for job in jobs]


def _run_job(job: Job) -> Outcome:
    if multiprocessing.parent_process():  # Workers share one stderr, so each names its recording.
        logging.basicConfig(format=f"{job.source}: ".replace("%", "%%") + "%(message)s", force=True)
    try:
        os.chdir(job.working_directory)
        earlier = _receipt(job.folder).get("files", {})
        if not earlier and job.folder.is_dir() and files_in(job.folder, BAG_SUFFIXES):
            raise InputError(f"{job.folder} holds a recording already; choose another --out")
        with replacing(job.folder) as fresh:
            summary = job.process(job.source, fresh)
            files = {str(file.relative_to(fresh)): _size_and_date(file) for file in _files(fresh)}
            receipt = {"fingerprint": job.fingerprint, "summary": summary, "files": files}
            (fresh / RECEIPT).write_text(json.dumps(receipt), "utf-8")
        for file in _files(job.folder):  # Remove earlier results, unless the user has changed them.
            name = str(file.relative_to(job.folder))
            if name not in files and earlier.get(name) == _size_and_date(file):
                file.unlink()
    except (InputError, OSError) as error:
        return _failed(job, str(error))
    except Exception as error:  # A bug must not stop the other recordings either.
        log.exception("internal error")
        return _failed(job, f"internal error: {error!r}")
    return Outcome(job.source, job.folder, summary)


def _killed(job: Job) -> Outcome:
    return _failed(job, "its process was killed, perhaps for want of memory")


def _failed(job: Job, reason: str) -> Outcome:
    error = reason if str(job.source) in reason else f"{job.source}: {reason}"
    return Outcome(job.source, job.folder, error=error)


def _reused(job: Job) -> Outcome | None:
    receipt = _receipt(job.folder)
    if receipt.get("fingerprint") != job.fingerprint:
        return None
    if any(_size_and_date(job.folder / name) != noted for name, noted in receipt["files"].items()):
        return None
    return Outcome(job.source, job.folder, receipt["summary"], is_reused=True)


def _receipt(folder: Path) -> dict[str, Any]:
    try:
        return json.loads((folder / RECEIPT).read_bytes())
    except (OSError, ValueError):
        return {}


def _size_and_date(file: Path) -> list[int]:
    return [file.stat().st_size, file.stat().st_mtime_ns] if file.is_file() else []


def _file_states(path: Path) -> list[tuple[str, int, int, int]]:
    """Each file's name, size and times. The inode's change time reveals a copy that keeps size and date."""
    files = sorted(path.glob("[!.]*")) if path.is_dir() else [path, path.with_name(f"{path.name}-wal")]
    found = ((file.resolve(), file.stat()) for file in files if file.is_file())
    return [(str(file), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for file, stat in found]


def _files(folder: Path) -> Iterator[Path]:
    return (path for path in sorted(folder.rglob("[!.]*")) if path.is_file())


def _package_digest() -> str:
    """The code, the configuration and the bundled model, so that an upgrade renews every result."""
    digest = hashlib.sha256()
    for package in PACKAGES:
        for file in _files(Path(__file__).parents[2] / package):
            digest.update(b"" if "__pycache__" in file.parts else file.read_bytes())
    return digest.hexdigest()


def _digest(things: list[object]) -> str:
    def plain(thing: object) -> object:
        if isinstance(thing, Path):
            return _file_states(thing)
        return thing.model_dump() if isinstance(thing, BaseModel) else repr(thing)

    return hashlib.sha256(json.dumps(things, sort_keys=True, default=plain).encode()).hexdigest()
