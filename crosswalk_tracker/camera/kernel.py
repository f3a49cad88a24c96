"""How the camera's loops are compiled. Callers allocate and nothing raises, which keeps a cold compile short."""

import numba

_OPTIONS = {"error_model": "numpy", "fastmath": {"arcp", "contract", "reassoc"}, "no_cfunc_wrapper": True}

kernel = numba.njit(cache=True, nogil=True, **_OPTIONS)
helper = numba.njit(no_cpython_wrapper=True, **_OPTIONS)
"""For a function that only kernels call. A kernel's cache follows only its own file, so keep the two together."""
