"""A crossing's near or far edge, from the brackets between paint and bare road at its stripes' ends."""

import math
from statistics import median_high
from typing import NamedTuple

import numpy as np

from perception_io.jit import kernel

STRIPE_END_SIGMA_M = 0.12  # Wear, the beam's footprint and the size of a cell.
OUTLIER_COST = 2.5  # Of a stripe that is worn short or runs into a lane line.
USUAL_SLOPE = 0.1  # The scale of a Cauchy prior: most crossings are square to their stripes.
ON_EDGE_M = 0.45  # A stripe whose bracket is this close to the edge agrees with it. Tuned.
MAX_BRACKET_M = 3.2  # With no bare road seen this close to the paint, the edge is hidden.
HIDDEN_BRACKET_M, HIDDEN_SLOPE_SIGMA = 0.3, 0.5  # A hidden edge is put just before the paint that is seen.
MIN_SIGMA_M, MIN_SLOPE_SIGMA = 0.06, 0.005  # The grid's cells limit these, however many stripes there are.

_SLOPES = np.sinh(np.linspace(-3.0, 3.0, 75)) * 0.12  # Up to 50 degrees, finest around square.
_OFFSETS_M = np.arange(-44, 20, dtype=np.float32) * np.float32(0.08)  # They span the longest bracket.


class Edge(NamedTuple):
    """The line u = offset_m + slope * v."""

    offset_m: float
    slope: float
    sigma_m: float
    slope_sigma: float
    agrees: np.ndarray
    """Whether each stripe may end on it."""


def fit_edge(v_m: np.ndarray, bare_m: np.ndarray, paint_m: np.ndarray) -> Edge:
    """The mean and spread of all lines that pass between each stripe's paint and the bare road before it.

    Between two rings every such line is as likely, which is where the uncertainty comes from.
    """
    hidden = np.count_nonzero(paint_m - bare_m < MAX_BRACKET_M) < max(2, len(v_m) // 4)
    bare_m = paint_m - HIDDEN_BRACKET_M if hidden else np.maximum(bare_m, paint_m - MAX_BRACKET_M)
    centre_m = median_high(paint_m.tolist())
    costs = np.empty((len(_SLOPES), len(_OFFSETS_M)), np.float32)
    _line_costs(v_m, bare_m - centre_m, paint_m - centre_m, costs)
    likelihood = np.exp(np.maximum(costs.min() - costs, -30))  # The floor avoids slow underflow.
    offset_m, sigma_m = _mean_and_sigma(_OFFSETS_M, likelihood.sum(axis=0))
    slope, slope_sigma = _mean_and_sigma(_SLOPES, likelihood.sum(axis=1))
    line_m = centre_m + offset_m + slope * v_m
    agrees = (line_m < paint_m + ON_EDGE_M) & (hidden | (line_m > bare_m - ON_EDGE_M))
    if hidden:
        return Edge(centre_m + offset_m, slope, math.inf, HIDDEN_SLOPE_SIGMA, agrees)
    sigma_m, slope_sigma = math.hypot(sigma_m, MIN_SIGMA_M), max(slope_sigma, MIN_SLOPE_SIGMA)
    return Edge(centre_m + offset_m, slope, sigma_m, slope_sigma, agrees)


def _mean_and_sigma(values: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    total = float(weights.sum())
    mean = float(weights @ values) / total
    return mean, math.sqrt(weights @ (values - mean) ** 2 / total)


@kernel(fastmath=True)
def _line_costs(v_m: np.ndarray, bare_m: np.ndarray, paint_m: np.ndarray, costs: np.ndarray) -> None:
    """The negative log-likelihood of the line with each slope (a row) and offset (a column)."""
    zero, scale, cap = np.float32(0), np.float32(0.5 / STRIPE_END_SIGMA_M**2), np.float32(OUTLIER_COST)
    for row in range(len(_SLOPES)):
        prior = math.log(1 + (_SLOPES[row] / USUAL_SLOPE) ** 2)
        for column in range(len(_OFFSETS_M)):
            costs[row, column] = prior
        for stripe in range(len(v_m)):
            lean_m = _SLOPES[row] * v_m[stripe]
            low_m, high_m = np.float32(bare_m[stripe] - lean_m), np.float32(paint_m[stripe] - lean_m)
            for column in range(len(_OFFSETS_M)):
                outside_m = max(max(low_m - _OFFSETS_M[column], _OFFSETS_M[column] - high_m), zero)
                costs[row, column] += min(outside_m * outside_m * scale, cap)
