"""The voxel grids of one batch of points at every stride, and the maps between them, each built once."""

from collections.abc import Callable
from typing import Any, Protocol


class Mapper(Protocol):
    """The geometric half of an engine. Its maps and blends mean something only to that engine."""

    def voxelize(self, positions: Any, batch: Any, stride: int = 1) -> tuple[Any, Any]:
        """The grid that holds N x 3 float32 positions (in finest voxels), and each position's row in it."""

    def coarsen(self, grid: Any) -> tuple[Any, Any]:
        """The grid of twice the stride, and each voxel's row in it."""

    def kernel_map(self, source: Any, target: Any, size: int, transposed: bool = False) -> Any:
        """Which source voxel each kernel offset brings to each target voxel."""

    def pooling(self, rows: Any, count: int) -> Any:
        """The blend that gives each of `count` voxels the mean of the points that have its row."""

    def interpolation(self, grid: Any, cells: Any, rows: Any, positions: Any, normalise: bool) -> Any:
        """The trilinear blend from `grid` to `positions`, which lie in the `rows` of the grid `cells`."""


class Pyramid:
    """Level n has stride 2**n. With `on_grid`, the points are level 0's voxels, distinct and in key order."""

    def __init__(self, mapper: Mapper, positions: Any, batch: Any, on_grid: bool) -> None:
        self._on_grid = on_grid
        self.point_count = len(positions)
        self._mapper = mapper
        self._positions = positions
        self._levels = [mapper.voxelize(positions, batch)]
        self._built: dict[tuple, Any] = {}

    def grid(self, level: int) -> Any:
        while len(self._levels) <= level:
            self._levels.append(self._mapper.coarsen(self._levels[-1][0]))
        return self._levels[level][0]

    def kernel_map(self, source: Any, target: Any, size: int) -> Any:
        def build() -> Any:
            return self._mapper.kernel_map(self.grid(source), self.grid(target), size, source > target)

        return self._once(("kernel", source, target, size), build)

    def pooling(self, level: int) -> Any:
        """The blend from the points to a level; None where it would change nothing."""
        if level == 0 and self._on_grid:
            return None
        count = len(self.grid(level).keys)
        return self._once(("pooling", level), lambda: self._mapper.pooling(self._rows(level), count))

    def interpolation(self, level: int) -> Any:
        """The blend from a level to the points; None where it would change nothing."""
        if level == 0 and self._on_grid:
            return None

        def build() -> Any:
            grid = self.grid(level)
            return self._mapper.interpolation(grid, grid, self._rows(level), self._positions, True)

        return self._once(("interpolation", level), build)

    def _rows(self, level: int) -> Any:
        """The voxel of each point."""
        parents = self._levels[level][1]
        return self._once(("rows", level), lambda: parents[self._rows(level - 1)]) if level else parents

    def _once(self, key: tuple, build: Callable[[], Any]) -> Any:
        if key not in self._built:
            self._built[key] = build()
        return self._built[key]
