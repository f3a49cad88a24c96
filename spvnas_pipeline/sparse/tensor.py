"""Features on occupied voxels."""

from typing import NamedTuple

import torch
from torch import Tensor

from perception_io.errors import InputError
from spvnas_pipeline.sparse.backends import engine_of
from spvnas_pipeline.sparse.core.grid import MAX_BATCH, MAX_COORDINATE, MAX_STRIDE, unpack
from spvnas_pipeline.sparse.core.interface import AnyEngine
from spvnas_pipeline.sparse.core.voxels import Points, Voxels


def checked_points(engine: AnyEngine, positions: Tensor, batch: Tensor | None, stride: int) -> Points:
    """A user's positions, in finest voxels. Those that no key can hold are refused."""
    if batch is None:
        batch = torch.zeros(len(positions), dtype=torch.int32, device=positions.device)
    if positions.ndim != 2 or positions.shape[1] != 3 or batch.shape != positions.shape[:1]:
        given = f"{[*positions.shape]} and {[*batch.shape]}"
        raise InputError(f"need N x 3 positions and N batch indices, not {given}")
    if not 1 <= stride <= MAX_STRIDE or stride & (stride - 1):
        raise InputError(f"a stride must be a power of two from 1 to {MAX_STRIDE}, not {stride}")
    if len(batch) and not positions.abs().max() <= MAX_COORDINATE:
        raise InputError(f"positions must be finite and within {MAX_COORDINATE} voxels of the origin")
    if len(batch) and not 0 <= batch.min() <= batch.max() <= MAX_BATCH:
        raise InputError(f"batch indices must lie between 0 and {MAX_BATCH}")
    return Points(engine, engine.array(positions), engine.array(batch), stride)


class Layout(NamedTuple):
    """Where a tensor's rows lie. Tensors that share `voxels` share their neighbour maps."""

    engine: AnyEngine
    voxels: Voxels
    rows: Tensor | None = None
    """Each voxel's row in the grid, where the caller chose another order."""

    @classmethod
    def at(cls, engine: AnyEngine, coordinates: Tensor, stride: int) -> "Layout":
        if coordinates.ndim != 2 or coordinates.shape[1] != 4 or coordinates.is_floating_point():
            raise InputError("coordinates must be N x 4 integers: batch, x, y, z")
        points = checked_points(engine, coordinates[:, 1:].float(), coordinates[:, 0], stride)
        if len(points.finest) < len(coordinates) or (coordinates[:, 1:] % stride).any():
            raise InputError(f"coordinates must be distinct multiples of the stride, {stride}")
        return cls(engine, points.finest, torch.as_tensor(points.rows(stride)).long())

    def to_grid_order(self, values: Tensor) -> Tensor:
        return values if self.rows is None else torch.empty_like(values).index_copy(0, self.rows, values)

    def from_grid_order(self, values: Tensor) -> Tensor:
        return values if self.rows is None else values.index_select(0, self.rows)


class SparseTensor:
    """N x C `features` at N x 4 `coordinates`: batch, x, y, z, in finest voxels and multiples of `stride`."""

    def __init__(self, features: Tensor, coordinates: Tensor | Layout, stride: int = 1) -> None:
        if not isinstance(coordinates, Layout):
            coordinates = Layout.at(engine_of(features), coordinates, stride)
        self.features, self.layout, count = features, coordinates, len(coordinates.voxels)
        if features.ndim != 2 or len(features) != count:
            raise InputError(f"{count} voxels need a row of features each, not {[*features.shape]}")

    @property
    def coordinates(self) -> Tensor:
        keys = torch.as_tensor(self.layout.voxels.grid.keys)
        return self.layout.from_grid_order(torch.stack(unpack(keys), 1))

    @property
    def stride(self) -> int:
        return self.layout.voxels.grid.stride

    def with_features(self, features: Tensor) -> "SparseTensor":
        """Other features on the same voxels, such as `x.with_features(x.features.relu())`."""
        return SparseTensor(features, self.layout)
