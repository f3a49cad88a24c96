"""Sparse voxel convolution: grids, neighbour maps, kernels, and the PyTorch library over them."""
