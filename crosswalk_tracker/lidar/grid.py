"""The patch of road that is searched, seen from above. Rows run along x and columns along y."""

import math
from typing import NamedTuple

from crosswalk_tracker.lidar.settings import LidarSettings

CELL_M = 0.1  # A third of the narrowest stripe.
BLOCK = 4  # Cells along a block's side. Heights and brightness are compared between blocks.
BLOCK_M = BLOCK * CELL_M
BEHIND_M = 6.4  # Enough to hold a crossing that the vehicle stands on.
_ROUND_CELLS = 32  # Sides are whole numbers of blocks and of half tiles.


class Grid(NamedTuple):
    corner_m: complex
    """The rear right corner in the base frame, as x + iy."""
    rows: int
    columns: int

    @classmethod
    def covering(cls, settings: LidarSettings) -> "Grid":
        rows, columns = (
            _ROUND_CELLS * math.ceil(side_m / CELL_M / _ROUND_CELLS)
            for side_m in (BEHIND_M + settings.max_range_m, 2 * settings.half_width_m)
        )
        return cls(complex(-BEHIND_M, -columns * CELL_M / 2), rows, columns)
