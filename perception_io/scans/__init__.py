"""Scan files. Each format's module has `load(path) -> ScanFile`, and is imported only when needed."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np


class ScanFile(NamedTuple):
    records: np.ndarray
    """Structured, with at least x, y and z, in the file's order."""
    save_with: Callable[[Path, dict[str, np.ndarray]], None] | None = None
    """Writes the same kind of file with these columns added. None where the format has no room for any."""
