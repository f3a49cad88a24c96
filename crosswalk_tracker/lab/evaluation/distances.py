"""Reported distances against true ones."""

import csv
import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from perception_io.errors import InputError

SETTLE_NS = 500_000_000
SCORED_M, FALSE_M = 30.0, 40.0


class Sample(NamedTuple):
    """One scored stamp."""

    stamp_ns: int
    reported_m: float
    ahead_m: Sequence[float]
    """The true distance to each crossing that the +x axis meets."""

    @property
    def true_m(self) -> float:
        return min(self.ahead_m, default=math.inf)

    @property
    def right(self) -> bool:
        return abs(self.reported_m - self.true_m) <= 1 + 0.1 * self.true_m < math.inf

    @property
    def false(self) -> bool:
        """Whether it reports a crossing where there is none."""
        return 0 < self.reported_m <= FALSE_M and all(
            abs(self.reported_m - true_m) > 2 + 0.1 * self.reported_m for true_m in self.ahead_m
        )

    def due(self, start_ns: int) -> bool:
        """Whether a right distance is expected."""
        return self.stamp_ns - start_ns >= SETTLE_NS and self.true_m <= SCORED_M


class Score(NamedTuple):
    due: int
    """Stamps after the first 0.5 s with a crossing within 30 m."""
    availability: float
    """The share of those that are reported within 1 m + 10%. NaN if none are due, like `error_m`."""
    error_m: float
    """The median over those that are."""
    false_reports: int
    first_right_m: float
    """The true distance at the first right report."""


def score(samples: Sequence[Sample]) -> Score:
    """Of one drive's samples, in order of time."""
    due = [sample for sample in samples if sample.due(samples[0].stamp_ns)]
    errors_m = [abs(sample.reported_m - sample.true_m) for sample in due if sample.right]
    return Score(
        due=len(due),
        availability=len(errors_m) / len(due) if due else math.nan,
        error_m=float(np.median(errors_m)) if errors_m else math.nan,
        false_reports=sum(sample.false for sample in samples),
        first_right_m=next((sample.true_m for sample in samples if sample.right), math.nan),
    )


def read_truth(path: Path) -> dict[int, list[float]]:
    """The `ahead_m` of a `distances.csv`, by stamp."""
    truth: dict[int, list[float]] = {}
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        rows = csv.DictReader(file, skipinitialspace=True, restval="")
        try:
            for row in (row for row in rows if row["stamp_ns"].strip() or row["ahead_m"].strip()):
                ahead_m = float(row["ahead_m"].strip() or "inf")
                truth.setdefault(int(row["stamp_ns"]), []).extend([ahead_m] if math.isfinite(ahead_m) else [])
        except KeyError as error:
            raise InputError(f"{path}: has no column {error}; it needs stamp_ns and ahead_m") from None
        except (ValueError, csv.Error) as error:
            raise InputError(f"{path}, line {rows.line_num}: {error}") from None
    return truth
