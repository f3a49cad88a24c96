"""The networks' operations on MinkowskiEngine and torch-scatter: an optional back end, for parity."""

import collections
import collections.abc
import warnings
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from perception_io.errors import InputError
from spvnas_pipeline.sparse.core.grid import Grid
from spvnas_pipeline.sparse.core.reference import TorchEngine, TorchGrid, Weights, concatenate

vars(collections).setdefault("Sequence", collections.abc.Sequence)  # Where it was before Python 3.10.
try:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        import MinkowskiEngine as minkowski
        import torch_scatter
        from MinkowskiEngine import MinkowskiConvolutionFunction, MinkowskiConvolutionTransposeFunction
        from MinkowskiEngineBackend._C import ConvolutionMode
except ImportError as error:
    raise InputError(f"the minkowski back end needs {error.name}: run scripts/install_minkowski.sh") from None


class ManagedMap(NamedTuple):
    """What MinkowskiEngine's coordinate manager needs to find a kernel map, which it keeps to itself."""

    generator: minkowski.KernelGenerator
    source: minkowski.CoordinateMapKey
    target: minkowski.CoordinateMapKey
    transposed: bool


class MinkowskiEngine(TorchEngine[ManagedMap]):
    """Serves one batch of points, as a coordinate manager does. Its grids hold coordinates for keys."""

    def voxelize(self, positions: Tensor, batch: Tensor, stride: int) -> tuple[TorchGrid, Tensor]:
        self._manager, self._batch = minkowski.CoordinateManager(3, torch.get_num_threads()), batch[:, None]
        self._handles: dict[TorchGrid, minkowski.CoordinateMapKey] = {}
        coordinates = torch.cat([self._batch, (positions / stride).floor().int() * stride], 1)
        handle, (_, rows) = self._manager.insert_and_map(coordinates, [stride] * 3)
        return self._grid(handle, stride), rows.long() if len(rows) else torch.arange(len(positions))

    def coarsen(self, grid: TorchGrid) -> tuple[TorchGrid, Tensor]:
        handle = self._manager.stride(self._handles[grid], [2] * 3)
        children, parents = self._manager.stride_map(self._handles[grid], handle)
        rows = torch.empty(len(grid.keys), dtype=torch.long).index_put_((children.long(),), parents.long())
        return self._grid(handle, 2 * grid.stride), rows

    def kernel_map(self, source: TorchGrid, target: TorchGrid, size: int, transposed: bool) -> ManagedMap:
        stride = max(source.stride, target.stride) // min(source.stride, target.stride)
        generator = minkowski.KernelGenerator(size, stride, 1, is_transpose=transposed, dimension=3)
        return ManagedMap(generator, self._handles[source], self._handles[target], transposed)

    def interpolation(
        self, grid: TorchGrid, cells: TorchGrid, rows: Tensor, positions: Tensor, normalise: bool
    ) -> Weights:
        samples = torch.cat([self._batch.float(), positions], 1)
        voxels, points, weights = self._manager.interpolation_map_weight(self._handles[grid], samples)
        voxels, points = voxels.long(), points.long()
        if normalise:
            totals = torch_scatter.scatter_sum(weights, points, 0, None, len(rows))
            weights = weights / (totals[points] + 1e-8)
        (needed,) = weights.nonzero(as_tuple=True)
        return Weights(voxels[needed], points[needed], weights[needed], len(rows))

    def convolve(self, features: Sequence[Tensor], kernel: Tensor, kernel_map: ManagedMap) -> Tensor:
        generator, source, target, transposed = kernel_map
        apply = (MinkowskiConvolutionTransposeFunction if transposed else MinkowskiConvolutionFunction).apply
        x_fastest = kernel.unflatten(0, generator.kernel_size).transpose(0, 2).flatten(0, 2).contiguous()
        joined = concatenate(features)
        return apply(joined, x_fastest, generator, ConvolutionMode.DEFAULT, source, target, self._manager)

    def blend(self, features: Tensor, blend: Weights) -> Tensor:
        shares = features.index_select(0, blend.sources) * blend.weights[:, None]
        return torch_scatter.scatter_sum(shares, blend.targets, 0, None, blend.outputs)

    def _grid(self, handle: minkowski.CoordinateMapKey, stride: int) -> TorchGrid:
        grid = Grid(self._manager.get_coordinates(handle), stride)
        self._handles[grid] = handle
        return grid
