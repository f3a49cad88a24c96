"""Scan files: KITTI and nuScenes `.bin`, PCD, PLY and LAS."""

from pathlib import Path

import numpy as np

from perception_io.errors import InputError
from perception_io.limits import check_points
from perception_io.points import scan_of
from perception_io.readings import Scan


def read_scan(path: Path | str) -> Scan:
    path = Path(path)
    names = ["x", "y", "z", "intensity", "ring"][: 5 if path.name.endswith(".pcd.bin") else 4]
    if path.suffix == ".pcd":
        from pypcd4 import PointCloud

        return scan_of(PointCloud.from_path(path).pc_data)
    if path.stat().st_size % (4 * len(names)):
        raise InputError(f"{path}: not a whole number of points")
    check_points(path.stat().st_size // (4 * len(names)))
    return scan_of(np.fromfile(path, [(name, "<f4") for name in names]))
