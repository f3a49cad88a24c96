"""The one way in which all three packages compile a function with Numba."""

import re
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any
from zlib import crc32

import numba

REORDER = {"arcp", "contract", "reassoc"}
"""The `fastmath` flags that let sums be vectorised, and still respect NaN and infinity."""

_DEFAULTS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_FROM_IMPORT = re.compile(r"^from ([\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)


def kernel(function: Callable | None = None, /, signature: Any = None, **options: Any) -> Any:
    """`numba.njit` without the interpreter lock, with NumPy's division by zero, and cached on disk.

    Use it bare, or with any of Numba's `options`.
    """
    if function is None:
        return partial(kernel, signature=signature, **options)
    # Numba notices edits only to a kernel's own file, yet compiles in constants and functions from others.
    # The qualified name is part of the cache's key, so it carries the checksum of them all.
    function.__qualname__ += f"_{_source_checksum(function.__module__):08x}"
    options = _DEFAULTS | options
    try:
        return numba.njit(signature, cache=True, **options)(function)
    except RuntimeError:  # No cache folder is writable.
        return numba.njit(signature, **options)(function)


@cache
def _source_checksum(module: str) -> int:
    """Of a module and of all that it imports from its own package or this one, directly or not."""
    packages = {module.partition(".")[0], __name__.partition(".")[0]}
    sources: dict[str, str] = {}
    pending = [module]
    while pending:
        name = pending.pop()
        file = getattr(sys.modules.get(name), "__file__", None)
        if file and name not in sources and name.partition(".")[0] in packages:
            sources[name] = Path(file).read_text("utf-8")
            for origin, names in _FROM_IMPORT.findall(sources[name]):
                pending += [origin, *(f"{origin}.{member}" for member in re.findall(r"\w+", names))]
    return crc32("".join(sources[name] for name in sorted(sources)).encode())
