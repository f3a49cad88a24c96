"""Scans and models to time where none are given. Speed does not depend on what the weights are."""

from pathlib import Path

import numpy as np

from perception_io.scans.files import read_scan
from spvnas_pipeline.models.architecture import Architecture, spvcnn
from spvnas_pipeline.models.classes import SEMANTIC_KITTI
from spvnas_pipeline.models.inputs.preprocessing import Preprocessing
from spvnas_pipeline.models.model_file import Model
from spvnas_pipeline.models.wiring import weight_shapes

GENERATED_SCANS = 4
TYPICAL_NEIGHBOURS = 6


def read_or_generate(paths: list[Path] | None) -> list[np.ndarray]:
    return [read_scan(path).points() for path in paths or ()] or [*map(street_scan, range(GENERATED_SCANS))]


def random_model(architecture: Architecture, preprocessing: Preprocessing, seed: int = 0) -> Model:
    """Random weights, scaled so that activations neither die out nor blow up."""
    random = np.random.default_rng(seed)

    def draw(name: str, shape: tuple[int, ...]) -> np.ndarray:
        if name.endswith(".kernel"):
            return random.normal(0, (min(shape[0], TYPICAL_NEIGHBOURS) * shape[1]) ** -0.5, shape)
        is_positive = name.endswith(("weight", "var"))
        return random.uniform(0.5, 1.5, shape) if is_positive else random.normal(0, 0.2, shape)

    shapes = weight_shapes(architecture)
    weights = {name: draw(name, shape).astype(np.float32) for name, shape in shapes.items()}
    return Model(architecture, preprocessing, SEMANTIC_KITTI[: architecture.classes], weights)


def street_scan(seed: int, beams: int = 64, columns: int = 1950) -> np.ndarray:
    """N x 4 points: a spinning LiDAR 1.7 m above level ground, among walls and bushes."""
    random = np.random.default_rng(seed)
    elevation = np.radians(np.linspace(2, -24, beams))[:, None]
    azimuth = np.linspace(-np.pi, np.pi, columns, endpoint=False)
    sector = np.arange(columns) * 48 // columns
    wall_m, roughness_m = random.uniform(7, 45, 48)[sector], random.choice([0.01, 0.15], 48)[sector]
    wall_m = wall_m + roughness_m * random.normal(size=(beams, columns))
    ground_m = 1.7 / np.tan(np.maximum(-elevation, 1e-6))
    reach_m = np.minimum(wall_m, ground_m) + random.normal(0, 0.02, wall_m.shape)
    axes = reach_m * np.cos(azimuth), reach_m * np.sin(azimuth), reach_m * np.tan(elevation)
    return np.stack([*axes, random.random(reach_m.shape)], -1, dtype=np.float32).reshape(-1, 4)


def random_spvcnn(cr: float) -> Model:
    """The published SPVCNN at 5 cm, as it loads from upstream's folder."""
    return random_model(spvcnn(cr), Preprocessing(rescale=(0.05, 0.05)))
