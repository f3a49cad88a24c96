"""The networks' operations on MinkowskiEngine and torch-scatter: an optional back end, for parity."""

import collections
import collections.abc
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from perception_io.errors import InputError
from spvnas_pipeline.sparse.core.reference import ReferenceEngine, Weights

vars(collections).setdefault("Sequence", collections.abc.Sequence)  # Where it was before Python 3.10.
try:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        import MinkowskiEngine as minkowski
        import torch_scatter
        from MinkowskiEngineBackend._C import ConvolutionMode
except ImportError as error:
    raise InputError(f"the minkowski back end needs {error.name}: run scripts/install_minkowski.sh") from None


class ManagedGrid(NamedTuple):
    keys: Tensor
    stride: int
    handle: Any


class MinkowskiEngine(ReferenceEngine):
    """Serves one batch of points, as MinkowskiEngine's coordinate manager does."""

    def voxelize(self, positions: Tensor, batch: Tensor, stride: int = 1) -> tuple[ManagedGrid, Tensor]:
        self._manager, self._batch = minkowski.CoordinateManager(3, torch.get_num_threads()), batch[:, None]
        coordinates = torch.cat([self._batch, (positions / stride).floor().int() * stride], 1)
        handle, (_, rows) = self._manager.insert_and_map(coordinates, [stride] * 3)
        return self._grid(handle, stride), rows.long() if len(rows) else torch.arange(len(positions))

    def coarsen(self, grid: ManagedGrid) -> tuple[ManagedGrid, Tensor]:
        handle = self._manager.stride(grid.handle, [2] * 3)
        children, parents = self._manager.stride_map(grid.handle, handle)
        rows = torch.empty(len(grid.keys), dtype=torch.long).index_put_((children.long(),), parents.long())
        return self._grid(handle, 2 * grid.stride), rows

    def kernel_map(self, source: Any, target: Any, size: int, transposed: bool = False) -> Any:
        stride = max(source.stride, target.stride) // min(source.stride, target.stride)
        shape = minkowski.KernelGenerator(size, stride, 1, is_transpose=transposed, dimension=3)
        return shape, source.handle, target.handle, transposed

    def interpolation(self, grid: Any, cells: Any, rows: Any, positions: Tensor, normalise: bool) -> Weights:
        samples = torch.cat([self._batch.float(), positions], 1)
        voxels, points, weights = self._manager.interpolation_map_weight(grid.handle, samples)
        voxels, points = voxels.long(), points.long()
        if normalise:
            weights = weights / (
                torch_scatter.scatter_sum(weights, points, 0, None, len(rows))[points] + 1e-8
            )
        (needed,) = weights.nonzero(as_tuple=True)
        return Weights(voxels[needed], points[needed], weights[needed], len(rows))

    def convolve(self, features: Sequence[Tensor], kernel: Tensor, kernel_map: Any) -> Tensor:
        shape, source, target, transposed = kernel_map
        function = (
            minkowski.MinkowskiConvolutionTransposeFunction
            if transposed
            else minkowski.MinkowskiConvolutionFunction
        )
        x_fastest = kernel.unflatten(0, shape.kernel_size).transpose(0, 2).flatten(0, 2).contiguous()
        joined = torch.cat(list(features), 1) if len(features) > 1 else features[0]
        return function.apply(
            joined, x_fastest, shape, ConvolutionMode.DEFAULT, source, target, self._manager
        )

    def blend(self, features: Tensor, blend: Weights) -> Tensor:
        shares = features.index_select(0, blend.sources) * blend.weights[:, None]
        return torch_scatter.scatter_sum(shares, blend.targets, 0, None, blend.outputs)

    def _grid(self, handle: Any, stride: int) -> ManagedGrid:
        return ManagedGrid(self._manager.get_coordinates(handle), stride, handle)
