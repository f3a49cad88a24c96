"""LAS and LAZ files. New columns become extra dimensions, so `classification` keeps its ASPRS meaning."""

from pathlib import Path

import laspy
import numpy as np

from perception_io.errors import InputError
from perception_io.limits import check_points
from perception_io.scans import ScanFile


def load(path: Path) -> ScanFile:
    with laspy.open(path) as reader:
        count = reader.header.point_count
        check_points(count)
        las = reader.read()
    if len(las.points) != count:
        raise InputError(f"the header promises {count:,} points, but {len(las.points):,} follow")
    records = np.empty(count, [("x", "f8"), ("y", "f8"), ("z", "f8"), ("intensity", "u2")])
    for name in records.dtype.names or ():
        records[name] = las[name]

    def save_with(target: Path, columns: dict[str, np.ndarray]) -> None:
        las.remove_extra_dims([name for name in las.point_format.extra_dimension_names if name in columns])
        las.add_extra_dims([laspy.ExtraBytesParams(name, column.dtype) for name, column in columns.items()])
        for name, column in columns.items():
            las[name] = column
        las.write(target)

    return ScanFile(records, save_with)
