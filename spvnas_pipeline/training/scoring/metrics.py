"""Intersection over union, as the SemanticKITTI benchmark defines it."""

from collections.abc import Sequence

import numpy as np

from spvnas_pipeline.training.class_map import IGNORED

RANGE_EDGES_M = (10, 20, 30, 50)
RANGE_NAMES = ("0-10 m", "10-20 m", "20-30 m", "30-50 m", "50+ m")
COMMON_CLASSES = ("car", "road", "sidewalk", "building", "fence", "vegetation", "trunk", "terrain", "pole")
"""The SemanticKITTI classes that even a few scans hold enough of."""


class Confusion:
    """Points counted by range, true class and predicted class, summed over scans before any division."""

    def __init__(self, names: Sequence[str]):
        self.names = tuple(names)
        self.counts = np.zeros((len(RANGE_NAMES), len(names), len(names) + 1), np.int64)
        """The last column holds points left unlabelled: a miss, and no class's false alarm."""

    def add(self, xyz: np.ndarray, truth: np.ndarray, predicted: np.ndarray) -> None:
        """Count one scan. Points whose truth is IGNORED do not count, whatever was predicted."""
        scored = truth != IGNORED
        band = np.digitize(np.linalg.norm(xyz[scored].astype(np.float64), axis=1), RANGE_EDGES_M)
        column = np.minimum(predicted[scored], len(self.names))
        cells = np.ravel_multi_index((band, truth[scored], column), self.counts.shape)
        self.counts += np.bincount(cells, minlength=self.counts.size).reshape(self.counts.shape)

    def matrix(self, band: int | None = None) -> np.ndarray:
        return self.counts.sum(axis=0) if band is None else self.counts[band]

    def points(self, band: int | None = None) -> np.ndarray:
        return self.matrix(band).sum(axis=1)

    def iou(self, band: int | None = None) -> np.ndarray:
        """Per class, in percent. A class that is neither present nor predicted scores 0."""
        matrix = self.matrix(band)
        hits = matrix.diagonal()
        return 100 * hits / np.maximum(matrix.sum(axis=1) + matrix.sum(axis=0)[:-1] - hits, 1)

    def means(self, band: int | None = None) -> dict[str, float]:
        """The benchmark's mean over all classes, and two that mean more on a small set."""
        iou, present = self.iou(band), self.points(band) > 0
        means = {"all classes": iou.mean(), "classes present": iou[present].sum() / max(present.sum(), 1)}
        if set(COMMON_CLASSES) <= set(self.names):
            means["nine common classes"] = iou[np.isin(self.names, COMMON_CLASSES)].mean()
        return {name: float(mean) for name, mean in means.items()}
