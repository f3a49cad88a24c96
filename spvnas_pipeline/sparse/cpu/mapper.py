"""The CPU's `Mapper`: grids, neighbour maps and blends as NumPy arrays."""

from functools import cached_property

import numpy as np

from spvnas_pipeline.sparse.core.grid import Grid, kernel_spacing, kernel_steps
from spvnas_pipeline.sparse.core.interface import Mapper
from spvnas_pipeline.sparse.cpu.blends import Blend, mean_blend, trilinear_blend
from spvnas_pipeline.sparse.cpu.grids import position_keys, unique_keys
from spvnas_pipeline.sparse.cpu.host.runtime import Array, Threads
from spvnas_pipeline.sparse.cpu.maps import Pairs, find_pairs

CpuGrid = Grid[Array]


class KernelMap:
    """The pairs of a convolution and, once a gradient needs them, those of its transpose."""

    def __init__(self, threads: Threads, source: CpuGrid, target: CpuGrid, size: int, spacing: int) -> None:
        self._threads, self._source, self._target = threads, source, target
        self._size, self._spacing = size, spacing
        self.is_symmetric = source is target and size % 2 == 1
        """Whether the transpose is this same map with the kernel's offsets in reverse order."""
        self.pairs = self._find(source, target, spacing)

    @cached_property
    def transposed_pairs(self) -> Pairs:
        return self._find(self._target, self._source, -self._spacing)

    def _find(self, source: CpuGrid, target: CpuGrid, spacing: int) -> Pairs:
        # Offsets along z are searched as one run, unless other voxels can lie between them.
        run = self._size if source.stride >= abs(spacing) else 1
        return find_pairs(self._threads, source.keys, target.keys, kernel_steps(self._size, spacing), run)


class CpuMapper(Mapper[Array, KernelMap, Blend]):
    def __init__(self, threads: Threads) -> None:
        self.threads = threads

    def voxelize(self, positions: Array, batch: Array, stride: int) -> tuple[CpuGrid, Array]:
        return _grid(position_keys(positions, np.asarray(batch, np.int32)), stride)

    def coarsen(self, grid: CpuGrid) -> tuple[CpuGrid, Array]:
        return _grid(grid.keys, 2 * grid.stride)

    def kernel_map(self, source: CpuGrid, target: CpuGrid, size: int, transposed: bool) -> KernelMap:
        return KernelMap(self.threads, source, target, size, kernel_spacing(source, target, transposed))

    def pooling(self, rows: Array, count: int) -> Blend:
        return mean_blend(np.asarray(rows, np.int32), count)

    def interpolation(
        self, grid: CpuGrid, cells: CpuGrid, rows: Array, positions: Array, normalise: bool
    ) -> Blend:
        corners = self.kernel_map(grid, cells, 2, False).pairs
        return trilinear_blend(self.threads, corners, rows, positions, grid.stride, normalise)


def _grid(keys: Array, stride: int) -> tuple[CpuGrid, Array]:
    voxel_keys, _, rows = unique_keys(keys, stride)
    return Grid(voxel_keys, stride), rows
