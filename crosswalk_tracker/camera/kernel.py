"""How the camera's loops are compiled."""

import numba

# Callers allocate and NumPy's error model needs no exceptions: both keep the cold compile short.
kernel = numba.njit(cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
helper = numba.njit(error_model="numpy", no_cfunc_wrapper=True, no_cpython_wrapper=True)
