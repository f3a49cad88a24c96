"""Scan files: KITTI and nuScenes `.bin`, PCD, PLY, LAS and LAZ."""

import dataclasses
import importlib
from pathlib import Path

import numpy as np

from perception_io.errors import InputError
from perception_io.limits import check_points
from perception_io.messages.points import scan_of
from perception_io.messages.readings import Scan
from perception_io.scans import ScanFile

FORMATS = {".bin": "floats", ".pcd": "pcd", ".ply": "ply", ".las": "las", ".laz": "las"}
SENSOR_REACH_M = 1000.0  # A cloud that lies farther than this from its origin is in a map's coordinates.
SENSOR_HEIGHT_M = 1.73  # KITTI's.


def read_scan(path: Path | str) -> Scan:
    return open_scan(Path(path))[0]


def open_scan(path: Path) -> tuple[Scan, ScanFile]:
    """The scan, and the file that it came from for writing it again."""
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"{path}: a scan file's name must end in one of {', '.join(FORMATS)}")
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    load = importlib.import_module(f"perception_io.scans.{FORMATS[path.suffix.lower()]}").load
    try:
        file = load(path)
        check_points(len(file.records))
        return _around_sensor(scan_of(file.records), file.records), file
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except OSError:
        raise
    except Exception as error:  # Three libraries, each with its own ways of failing on a damaged file.
        reason = " ".join(str(error).split())[:200]
        raise InputError(f"{path}: not a readable {path.suffix[1:].upper()} file ({reason})") from None


def _around_sensor(scan: Scan, records: np.ndarray) -> Scan:
    """Centre a georeferenced cloud on a sensor. `records` keeps the digits that float32 has lost."""
    reach_m = np.abs(scan.xyz[:: len(scan.xyz) // 256 + 1]).max(axis=1)
    reach_m = reach_m[np.isfinite(reach_m) & (reach_m > 0)]
    if len(reach_m) == 0 or np.median(reach_m) < SENSOR_REACH_M:
        return scan
    names = {name.lower(): name for name in records.dtype.names or ()}
    xyz = np.column_stack([records[names[axis]] for axis in "xyz"]).astype(np.float64)
    is_return = np.isfinite(xyz).all(axis=1) & xyz.any(axis=1)  # A miss must stay recognisable as one.
    returns = xyz[is_return]
    xyz[is_return] -= [*np.median(returns[:, :2], axis=0), np.percentile(returns[:, 2], 20) + SENSOR_HEIGHT_M]
    return dataclasses.replace(scan, xyz=xyz.astype(np.float32))
