"""The CPU engine: Numba kernels on NumPy arrays. Only `engine` imports torch."""
