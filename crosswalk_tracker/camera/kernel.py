"""How the camera's loops are compiled. Callers allocate and nothing raises, for a short cold compile."""

from typing import Any

import numba

_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"arcp", "contract", "reassoc"},
    "no_cfunc_wrapper": True,
}
_HELPER_OPTIONS: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}

Record = Any
"""One element of a structured array. Compiled code reads its fields as attributes."""

kernel = numba.njit(cache=True, nogil=True, **_OPTIONS)
helper = numba.njit(**_HELPER_OPTIONS)
"""For a function that only kernels call. A kernel's cache follows only its own file, so keep both in one."""
