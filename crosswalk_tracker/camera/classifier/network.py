"""A small network that scores each stripe. `MODEL_CARD.md` is its card."""

import functools
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from crosswalk_tracker.camera.classifier import features
from perception_io.errors import InputError

BUNDLED = Path(__file__).with_name("weights.json")


@dataclass(frozen=True)
class Classifier:
    """One hidden layer of rectified units."""

    hidden: np.ndarray
    hidden_bias: np.ndarray
    output: np.ndarray
    output_bias: np.ndarray

    def scores(self, described: np.ndarray) -> np.ndarray:
        """For each row from `features.describe`, the probability that the stripe is of a crossing."""
        logits = np.maximum(described @ self.hidden + self.hidden_bias, 0) @ self.output + self.output_bias
        return 0.5 + 0.5 * np.tanh(logits / 2)  # The logistic function, without overflow.

    def save(self, path: Path) -> None:
        arrays = {name: array.round(4).tolist() for name, array in vars(self).items()}
        path.write_text(json.dumps(arrays) + "\n")


@functools.cache
def load(path: Path | None = None) -> Classifier:
    """The bundled classifier, or the one that `Classifier.save` wrote to `path`."""
    try:
        arrays = json.loads((path or BUNDLED).read_bytes())
        classifier = Classifier(**{name: np.array(values, float) for name, values in arrays.items()})
        classifier.scores(np.zeros((1, features.COUNT))).item()
    except (ValueError, TypeError, AttributeError):
        raise InputError(f"{path} is not from this version's `crosswalk train-camera`") from None
    return classifier
