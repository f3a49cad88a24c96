"""Features on occupied voxels."""

from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from perception_io.errors import InputError
from spvnas_pipeline.sparse.backends import engine_for
from spvnas_pipeline.sparse.core.grid import MAX_BATCH, MAX_COORDINATE, MAX_STRIDE, Grid, unpack
from spvnas_pipeline.sparse.core.reference import ReferenceEngine


def engine_of(features: Tensor) -> Any:
    """The fast kernels serve float32, and the reference every other type."""
    return engine_for(features.device) if features.dtype == torch.float32 else ReferenceEngine()


def find_voxels(engine: Any, positions: Tensor, batch: Tensor | None, stride: int) -> tuple[Grid, Any]:
    """The engine's `voxelize`, for positions that have not been checked."""
    if batch is None:
        batch = torch.zeros(len(positions), dtype=torch.int32, device=positions.device)
    if positions.ndim != 2 or positions.shape[1] != 3 or batch.shape != positions.shape[:1]:
        raise InputError(
            f"need N x 3 positions and N batch indices, not {[*positions.shape]} and {[*batch.shape]}"
        )
    if not 1 <= stride <= MAX_STRIDE or stride & (stride - 1):
        raise InputError(f"a stride must be a power of two from 1 to {MAX_STRIDE}, not {stride}")
    if len(batch) and not positions.abs().max() <= MAX_COORDINATE:
        raise InputError(f"positions must be finite and within {MAX_COORDINATE} voxels of the origin")
    if len(batch) and not 0 <= batch.min() <= batch.max() <= MAX_BATCH:
        raise InputError(f"batch indices must lie between 0 and {MAX_BATCH}")
    return engine.voxelize(positions, batch, stride)


class Voxels:
    """A set of occupied voxels. Tensors on the same set share it, and with it their neighbour maps."""

    def __init__(self, engine: Any, grid: Grid, rows: Tensor | None = None) -> None:
        self.engine, self.grid = engine, grid
        self.rows = rows
        """Each voxel's row in the grid, where the caller chose another order."""
        self._maps_onto: WeakKeyDictionary[Voxels, dict] = WeakKeyDictionary()

    @classmethod
    def at(cls, engine: Any, coordinates: Tensor, stride: int) -> "Voxels":
        if coordinates.ndim != 2 or coordinates.shape[1] != 4 or coordinates.is_floating_point():
            raise InputError("coordinates must be N x 4 integers: batch, x, y, z")
        grid, rows = find_voxels(engine, coordinates[:, 1:].float(), coordinates[:, 0], stride)
        if len(grid.keys) < len(coordinates) or (coordinates[:, 1:] % stride).any():
            raise InputError(f"coordinates must be distinct multiples of the stride, {stride}")
        return cls(engine, grid, torch.as_tensor(rows).long())

    @cached_property
    def coarser(self) -> "Voxels":
        return Voxels(self.engine, self.engine.coarsen(self.grid)[0])

    def kernel_map(self, target: "Voxels", size: int, transposed: bool) -> Any:
        maps = self._maps_onto.setdefault(target, {})
        if (size, transposed) not in maps:
            maps[size, transposed] = self.engine.kernel_map(self.grid, target.grid, size, transposed)
        return maps[size, transposed]

    def to_grid_order(self, values: Tensor) -> Tensor:
        return values if self.rows is None else torch.empty_like(values).index_copy(0, self.rows, values)

    def from_grid_order(self, values: Tensor) -> Tensor:
        return values if self.rows is None else values.index_select(0, self.rows)


class SparseTensor:
    """N x C `features` at N x 4 `coordinates`: batch, x, y, z, in finest voxels and multiples of `stride`."""

    def __init__(self, features: Tensor, coordinates: Tensor | Voxels, stride: int = 1) -> None:
        if not isinstance(coordinates, Voxels):
            coordinates = Voxels.at(engine_of(features), coordinates, stride)
        self.features, self.voxels = features, coordinates
        if features.ndim != 2 or len(features) != len(self.voxels.grid.keys):
            raise InputError(
                f"{len(self.voxels.grid.keys)} voxels need a row of features each, not {[*features.shape]}"
            )

    @property
    def coordinates(self) -> Tensor:
        return self.voxels.from_grid_order(torch.stack(unpack(torch.as_tensor(self.voxels.grid.keys)), 1))

    @property
    def stride(self) -> int:
        return self.voxels.grid.stride

    def with_features(self, features: Tensor) -> "SparseTensor":
        """Other features on the same voxels, such as `x.with_features(x.features.relu())`."""
        return SparseTensor(features, self.voxels)
