"""Headerless rows of float32: KITTI has four a point and nuScenes five, and both are called `.bin`."""

from pathlib import Path

import numpy as np

from perception_io.errors import InputError
from perception_io.limits import check_points
from perception_io.scans import ScanFile

FIELDS = ("x", "y", "z", "intensity", "ring")
ROW_LENGTHS = range(3, 8)  # The others are recognised only to be refused.
PIECE_FLOATS = 420  # A multiple of every one of those lengths.
SAMPLE_PIECES = 16


def load(path: Path) -> ScanFile:
    size = path.stat().st_size
    check_points(size // (4 * len(FIELDS)))
    floats = np.fromfile(path, "<f4")
    columns = _row_length(floats, size, path.name.lower().endswith(".pcd.bin")) if size else 4
    return ScanFile(floats.view([(name, "<f4") for name in FIELDS[:columns]]))


def _row_length(floats: np.ndarray, size: int, is_named_nuscenes: bool) -> int:
    """Floats per point, judged by the values, since many files have a size that fits both 4 and 5."""
    fitting = [length for length in (4, 5) if size % (4 * length) == 0]
    if not fitting:
        raise InputError(f"{size:,} bytes are not whole points of four floats (KITTI) or five (nuScenes)")
    with np.errstate(invalid="ignore"):
        sample = np.abs(_sample(floats))
        if np.mean((sample > 1e18) & (sample < np.inf) | (sample > 0) & (sample < 1e-18)) > 0.05:
            raise InputError("the values are not float32 coordinates")
        levels = np.log1p(np.minimum(np.nan_to_num(sample), 1e3))
    scores = {length: _column_contrast(levels, length) for length in ROW_LENGTHS}
    margin = 0.02 + 20 / len(levels)
    best = [length for length, score in scores.items() if score >= max(scores.values()) - margin]
    likely = [length for length in fitting if length in best]
    if not likely:
        if best[0] in (4, 5):
            reason = "the last point is cut off"
        else:
            reason = "only 4 (KITTI) or 5 (nuScenes) are read"
        raise InputError(f"the file seems to have {best[0]} floats a point, but {reason}")
    if len(likely) > 1:  # Too few points to show a pattern. Coordinates have signs; intensities do not.
        if is_named_nuscenes:
            return 5
        likely = [length for length in likely if not (floats[3::length] < 0).any()]
    if len(likely) != 1:
        raise InputError("cannot tell four floats a point from five; name it .pcd.bin for five, or use PCD")
    return likely[0]


def _sample(floats: np.ndarray) -> np.ndarray:
    """Pieces from all over the file, which may well begin with a stretch of misses."""
    pieces = floats[: len(floats) // PIECE_FLOATS * PIECE_FLOATS].reshape(-1, PIECE_FLOATS)
    return pieces[:: len(pieces) // SAMPLE_PIECES].ravel() if len(pieces) >= SAMPLE_PIECES else floats


def _column_contrast(levels: np.ndarray, length: int) -> float:
    """The share of variance that lies between columns. It is near zero for a wrong row length."""
    rows = levels[: len(levels) // length * length].reshape(-1, length)
    return float(rows.mean(axis=0).var() / max(levels.var(), 1e-12)) if len(rows) else 0.0
