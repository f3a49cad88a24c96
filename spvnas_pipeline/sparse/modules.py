"""Sparse operations as `torch.nn` modules."""

import torch
from torch import Tensor, nn

from spvnas_pipeline.sparse.functional import Reduction, convolve, devoxelize, voxelize
from spvnas_pipeline.sparse.tensor import SparseTensor


class SparseConv3d(nn.Module):
    """`convolve` with a learnt kernel and no bias. At stride 1 it is the submanifold convolution."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: int = 3,
        stride: int = 1,
        transposed: bool = False,
    ) -> None:
        super().__init__()
        self.stride, self.transposed = stride, transposed
        bound = (kernel_size**3 * in_channels) ** -0.5
        shape = kernel_size, kernel_size, kernel_size, in_channels, out_channels
        self.kernel = nn.Parameter(torch.empty(shape).uniform_(-bound, bound))

    def forward(self, x: SparseTensor, onto: SparseTensor | Tensor | None = None) -> SparseTensor:
        return convolve(x, self.kernel, self.stride, self.transposed, onto)


class SPVConv(nn.Module):
    """Sparse point-voxel convolution: a per-point MLP plus a devoxelised sparse convolution."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        voxel_size: float,
        kernel_size: int = 3,
        reduce: Reduction = "mean",
        normalise: bool = True,
    ) -> None:
        super().__init__()
        self.voxel_size, self.reduce, self.normalise = voxel_size, reduce, normalise
        self.voxel_branch = SparseConv3d(in_channels, out_channels, kernel_size)
        self.point_branch = nn.Sequential(
            nn.Linear(in_channels, out_channels, bias=False),
            nn.BatchNorm1d(out_channels),
            nn.ReLU(),
            nn.Linear(out_channels, out_channels),
        )

    def forward(self, xyz: Tensor, features: Tensor, batch: Tensor | None = None) -> Tensor:
        voxels, _ = voxelize(xyz, features, self.voxel_size, batch, self.reduce)
        context = devoxelize(self.voxel_branch(voxels), xyz, self.voxel_size, batch, self.normalise)
        return self.point_branch(features) + context
