"""Sparse convolution on the GPU, in Triton."""
