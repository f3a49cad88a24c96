"""From a scan to a network's input: which points are kept, where they lie, and their features."""

from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from perception_io.errors import InputError
from perception_io.settings.group import Group
from spvnas_pipeline.models.inputs import adaptation
from spvnas_pipeline.sparse.cpu.grids import position_keys, unique_keys
from spvnas_pipeline.sparse.cpu.host.runtime import Array, empty, kernel, unsigned

MAX_REACH_M = 1000.0
"""No LiDAR on a vehicle sees this far along any axis, so a point beyond is a fault."""
MAX_INTENSITY = 2.0**32
"""No driver's scale goes higher. A larger value counts as missing, before it can overflow a layer."""
MIN_VOXEL_M = 0.02
"""At this size, a scan that spans twice MAX_REACH_M still fits a grid's keys."""


class Preprocessing(Group):
    """The defaults are those of the published SPVCNN, MinkUNet and SPVNAS."""

    voxel_size_m: float = Field(default=0.05, ge=MIN_VOXEL_M)
    """One point is kept for each such cell, and the cell's other points get its label."""
    rescale: tuple[PositiveFloat, PositiveFloat] | None = None
    """Cell positions are multiplied by the first and divided by the second: (1, 2) doubles the voxels."""
    rounding: Literal["nearest", "floor"] = "nearest"
    origin: Literal["minimum", "sensor"] = "minimum"
    adapt: bool = False
    """Features from `adaptation`, or else the kept point's x, y, z, intensity."""

    @property
    def features(self) -> int:
        return adaptation.FEATURE_COUNT if self.adapt else 4

    def simplified(self) -> "Preprocessing":
        """Drops a `rescale` whose only effect is float32 rounding, so that the points lie on the grid."""
        if self.rescale:
            cells = np.arange(8192, dtype=np.float32)
            moved = cells * np.float32(self.rescale[0]) / np.float32(self.rescale[1]) - cells
            if moved.min() >= 0 and moved.max() < 1e-3:
                return self.model_copy(update={"rescale": None})
        return self

    @model_validator(mode="after")
    def _fits_the_grid(self) -> "Preprocessing":
        if self.rescale and self.voxel_size_m * self.rescale[1] / self.rescale[0] < MIN_VOXEL_M:
            raise ValueError(f"rescale gives voxels under {MIN_VOXEL_M} m")
        return self


class Sample(NamedTuple):
    features: Array
    positions: Array
    """Of the kept points, in voxels."""
    kept: Array
    """Each kept point's index in the scan."""
    rows: Array
    """For each point of the scan, the kept point that stands for it, or -1 if it is no measurement."""
    on_grid: bool
    """Whether the kept points are themselves the finest voxels."""


def prepare(points: Array, preprocessing: Preprocessing) -> Sample:
    """Downsample N x 4 points (x, y, z, intensity) or N x 3, without NaN, the origin and far outliers."""
    points = np.asarray(points)
    if points.ndim != 2 or points.shape[1] not in (3, 4) or points.dtype.kind not in "fiu":
        found = f"{points.shape} of {points.dtype}"
        raise InputError(f"points must be an N x 4 or N x 3 array of numbers, not {found}")
    with np.errstate(over="ignore"):
        given = np.ascontiguousarray(points, np.float32).view()
    given.flags.writeable = False  # Read-only and writable scans then share one compiled kernel.
    valid, indices = empty((len(given), 4), np.float32), empty((len(given),), np.int32)
    no_intensity = np.float32(np.nan if preprocessing.adapt else 0)
    valid = valid[: _keep_measurements(given, no_intensity, valid, indices)]
    sample = _downsample(valid, preprocessing)
    if len(valid) == len(given):
        return sample
    rows = np.full(len(given), -1, np.int32)
    rows[indices[: len(valid)]] = sample.rows
    return sample._replace(kept=indices.take(sample.kept), rows=rows)


def _downsample(points: Array, preprocessing: Preprocessing) -> Sample:
    if preprocessing.adapt:
        adaptation.level(points)
    cells = empty((len(points), 3), np.float32)
    nearest, from_minimum = preprocessing.rounding == "nearest", preprocessing.origin == "minimum"
    _to_cells(points, np.float32(preprocessing.voxel_size_m), nearest, from_minimum, cells)
    _, kept, rows = unique_keys(position_keys(cells, np.zeros(len(cells), np.int32)), 1)
    positions = cells.take(kept, 0)
    if preprocessing.rescale:
        positions *= np.float32(preprocessing.rescale[0])
        positions /= np.float32(preprocessing.rescale[1])
    features = (
        adaptation.voxel_features(points, rows, len(kept)) if preprocessing.adapt else points.take(kept, 0)
    )
    return Sample(features, positions, kept, rows, preprocessing.rescale is None)


@kernel
def _keep_measurements(points: Array, no_intensity: np.float32, valid: Array, indices: Array) -> int:
    count = 0
    for point in range(len(points)):
        x, y, z = points[point, 0], points[point, 1], points[point, 2]
        within = abs(x) < MAX_REACH_M and abs(y) < MAX_REACH_M and abs(z) < MAX_REACH_M
        if within and (x != 0 or y != 0 or z != 0):
            intensity = points[point, 3] if points.shape[1] > 3 else no_intensity
            row = unsigned(count)
            valid[row, 0], valid[row, 1], valid[row, 2] = x, y, z
            valid[row, 3] = intensity if abs(intensity) < MAX_INTENSITY else no_intensity
            indices[row] = point
            count += 1
    return count


@kernel
def _to_cells(points: Array, size_m: np.float32, nearest: bool, from_minimum: bool, cells: Array) -> None:
    """The published networks depend on this exact arithmetic: float32 divisions, and ties to even."""
    for axis in range(3):
        start_m = first_cell = np.float32(0)
        if from_minimum:
            lowest_m = np.float32(np.inf)
            for point in range(len(points)):
                lowest_m = points[point, axis] if points[point, axis] < lowest_m else lowest_m
            start_m = start_m if nearest else np.floor(lowest_m / size_m) * size_m
            first_cell = np.rint(lowest_m / size_m) if nearest else np.floor((lowest_m - start_m) / size_m)
        for point in range(len(points)):
            scaled = (points[point, axis] - start_m) / size_m
            cells[point, axis] = (np.rint(scaled) if nearest else np.floor(scaled)) - first_cell
