"""The learned check: a small network that turns a group's features into a score. `check.md` is its card."""

import functools
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

BUNDLED = Path(__file__).with_name("check.json")


@dataclass(frozen=True)
class Check:
    """One hidden layer of rectified units."""

    hidden: np.ndarray
    hidden_bias: np.ndarray
    output: np.ndarray
    output_bias: np.ndarray

    def scores(self, features: np.ndarray) -> np.ndarray:
        """For each row of `features`, the probability that the group is a crossing."""
        logits = np.maximum(features @ self.hidden + self.hidden_bias, 0) @ self.output + self.output_bias
        return 0.5 + 0.5 * np.tanh(logits / 2)

    def save(self, path: Path) -> None:
        path.write_text(
            json.dumps({name: array.round(4).tolist() for name, array in vars(self).items()}) + "\n"
        )


@functools.cache
def bundled() -> Check:
    return Check(**{name: np.array(values) for name, values in json.loads(BUNDLED.read_text()).items()})
