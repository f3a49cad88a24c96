"""The shape of a zebra crossing. Each detector widens these limits by its own tolerances.

Stripes, gaps and the least depth span the standards of China, Germany, Japan, Korea and the US, as secondary
sources give them. A stripe is wide across the traffic, and a crossing is deep along it.
"""

from typing import NamedTuple


class Limits(NamedTuple):
    least: float
    most: float

    def widened(self, below: float, above: float) -> "Limits":
        """With these tolerances, rounded to three decimals."""
        return Limits(round(self.least - below, 3), round(self.most + above, 3))


STRIPE_M = Limits(0.3, 0.75)
GAP_M = Limits(0.3, 1.55)
PERIOD_M = Limits(STRIPE_M.least + GAP_M.least, STRIPE_M.most + GAP_M.most)
DUTY = Limits(STRIPE_M.least / (STRIPE_M.least + GAP_M.most), STRIPE_M.most / (STRIPE_M.most + GAP_M.least))
"""A stripe's share of the period."""
MIN_DEPTH_M, USUAL_DEPTH_M = 1.8, 3.5
DEPTH_M = Limits(MIN_DEPTH_M, 10.0)  # The upper limit is a judgement, and from no standard.
MIN_STRIPES = 3  # Fewer show no period.
HATCHING_DEG = 45  # Between hatched bars and their outline. A crossing is skewed less, and mostly not at all.
