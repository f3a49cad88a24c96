"""What an engine provides. The library and the networks reach every engine through this.

Each engine chooses its own three types: `A` for arrays of positions, keys and rows, `K` for kernel maps, and
`B` for blends. A blend makes each output row a weighted sum of input rows.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from spvnas_pipeline.sparse.core.grid import A, Grid

if TYPE_CHECKING:  # Inference on the CPU needs only a `Mapper`, and runs without PyTorch.
    from torch import Tensor

K = TypeVar("K")
B = TypeVar("B")
NORM_EPSILON = 1e-5


class Norm(NamedTuple):
    """Batch normalisation. With a momentum it uses the batch's statistics and updates the running ones."""

    weight: Tensor
    bias: Tensor
    running_mean: Tensor
    running_var: Tensor
    momentum: float | None


class Mapper(ABC, Generic[A, K, B]):
    """The geometric half of an engine. It caches nothing: `Voxels` and `Points` do."""

    @abstractmethod
    def voxelize(self, positions: A, batch: A, stride: int) -> tuple[Grid[A], A]:
        """The grid that holds N x 3 float32 positions (in finest voxels), and each position's row in it."""

    @abstractmethod
    def coarsen(self, grid: Grid[A]) -> tuple[Grid[A], A]:
        """The grid of twice the stride, and each voxel's row in it."""

    @abstractmethod
    def kernel_map(self, source: Grid[A], target: Grid[A], size: int, transposed: bool) -> K:
        """Which source voxel each kernel offset brings to each target voxel."""

    @abstractmethod
    def pooling(self, rows: A, count: int) -> B:
        """The blend that gives each of `count` voxels the mean of the points that have its row."""

    @abstractmethod
    def interpolation(self, grid: Grid[A], cells: Grid[A], rows: A, positions: A, normalise: bool) -> B:
        """The trilinear blend from `grid` to `positions`, which lie in the `rows` of the grid `cells`."""


class Engine(Mapper[A, K, B]):
    """A mapper, and the differentiable operations on its maps."""

    @abstractmethod
    def array(self, tensor: Tensor) -> A:
        """Positions or indices in the form that the mapper takes."""

    @abstractmethod
    def convolve(self, features: Sequence[Tensor], kernel: Tensor, kernel_map: K) -> Tensor:
        """Convolve the concatenated channels of `features` with an offsets x in x out kernel."""

    @abstractmethod
    def linear(self, features: Sequence[Tensor], kernel: Tensor) -> Tensor:
        """`convolve` for a kernel of one offset, which needs no map."""

    @abstractmethod
    def blend(self, features: Tensor, blend: B) -> Tensor:
        """Apply a pooling or an interpolation."""

    @abstractmethod
    def group_max(self, features: Tensor, index: Tensor, count: int) -> Tensor:
        """Each channel's maximum over the rows that share an index; 0 for an index that none has."""

    @abstractmethod
    def normalise(self, features: Tensor, norm: Norm, relu: bool, residual: Tensor | None = None) -> Tensor:
        """Batch normalisation, then the residual, then ReLU."""


AnyEngine = Engine[Any, Any, Any]
"""An engine chosen at run time. Callers only hand its arrays and maps back to it."""
