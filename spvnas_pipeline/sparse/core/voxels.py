"""The cache of grids and neighbour maps, for the library and the networks alike.

Nothing here forms a reference cycle, so the maps of a scan are freed as soon as the scan is.
"""

from typing import Generic
from weakref import WeakKeyDictionary

from spvnas_pipeline.sparse.core.grid import A, Grid
from spvnas_pipeline.sparse.core.interface import B, K, Mapper


class Voxels(Generic[A, K, B]):
    """A grid, with the coarser grids and the kernel maps that start from it, each built once."""

    def __init__(self, mapper: Mapper[A, K, B], grid: Grid[A]) -> None:
        self.mapper: Mapper[A, K, B] = mapper
        self.grid: Grid[A] = grid
        self._coarser: tuple[Voxels[A, K, B], A] | None = None
        self._maps: WeakKeyDictionary[Voxels[A, K, B], dict[tuple[int, bool], K]] = WeakKeyDictionary()

    def __len__(self) -> int:
        return len(self.grid.keys)

    def coarsen(self) -> "tuple[Voxels[A, K, B], A]":
        """The voxels of twice the stride, and the row there of each of these."""
        if self._coarser is None:
            grid, rows = self.mapper.coarsen(self.grid)
            self._coarser = Voxels(self.mapper, grid), rows
        return self._coarser

    def at_stride(self, stride: int) -> "Voxels[A, K, B]":
        """The voxels that contain these. `stride` is a power of two, and no smaller than their own."""
        return self.coarsen()[0].at_stride(stride) if stride > self.grid.stride else self

    def kernel_map(self, target: "Voxels[A, K, B]", size: int, transposed: bool) -> K:
        maps = self._maps.setdefault(target, {})
        if (size, transposed) not in maps:
            maps[size, transposed] = self.mapper.kernel_map(self.grid, target.grid, size, transposed)
        return maps[size, transposed]


class Points(Generic[A, K, B]):
    """A batch of points, with the voxels that hold them from `stride` up and the blends between the two.

    With `on_grid` the points are the finest voxels themselves, distinct and in key order. The blends between
    the two would then change nothing, and are None.
    """

    def __init__(
        self, mapper: Mapper[A, K, B], positions: A, batch: A, stride: int = 1, on_grid: bool = False
    ) -> None:
        grid, rows = mapper.voxelize(positions, batch, stride)
        self.finest: Voxels[A, K, B] = Voxels(mapper, grid)
        self.positions: A = positions
        self._on_grid = on_grid
        self._rows: dict[int, A] = {stride: rows}
        self._poolings: dict[Voxels[A, K, B], B] = {}
        self._interpolations: dict[tuple[Voxels[A, K, B], bool], B] = {}

    def voxels(self, stride: int) -> Voxels[A, K, B]:
        return self.finest.at_stride(stride)

    def rows(self, stride: int) -> A:
        """Each point's row in `voxels(stride)`."""
        if stride not in self._rows:
            _, parents = self.voxels(stride // 2).coarsen()
            self._rows[stride] = parents[self.rows(stride // 2)]
        return self._rows[stride]

    def kernel_map(self, source_stride: int, target_stride: int, size: int) -> K:
        """Between two of the points' grids. Towards a finer one, the convolution is transposed."""
        source, target = self.voxels(source_stride), self.voxels(target_stride)
        return source.kernel_map(target, size, source_stride > target_stride)

    def pooling(self, stride: int) -> B | None:
        """The blend that gives each voxel the mean of its points."""
        target = self.voxels(stride)
        if target not in self._poolings and not (self._on_grid and target is self.finest):
            self._poolings[target] = target.mapper.pooling(self.rows(stride), len(target))
        return self._poolings.get(target)

    def interpolation(self, source: Voxels[A, K, B], normalise: bool = True) -> B | None:
        """The trilinear blend to the points from any voxels, which need not be their own."""
        key, stride = (source, normalise), source.grid.stride
        if key not in self._interpolations and not (self._on_grid and source is self.finest):
            self._interpolations[key] = source.mapper.interpolation(
                source.grid, self.voxels(stride).grid, self.rows(stride), self.positions, normalise
            )
        return self._interpolations.get(key)
