"""A model as plain kernels and biases, ready to be quantised.

Batch normalisation is folded in. Each channel is also divided by the range that its normalisation predicts,
and the layers that read it multiply it back. The function stays the same, but all channels of a row become
about equally large, so that one integer scale serves them. No calibration data is needed.
"""

from collections.abc import Sequence

import numpy as np

from spvnas_pipeline.models.model_file import Model
from spvnas_pipeline.models.wiring import HEAD, NORM_PARTS, Layer, Shortcut, run_network
from spvnas_pipeline.sparse.core.interface import NORM_EPSILON

DEVIATIONS = 3
SMALLEST_RANGE = 1e-12
"""Keeps a dead channel from being divided by zero."""


def folded_layers(model: Model) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """The float32 kernel and bias of each layer."""
    ranges = _Ranges(model.weights)
    run_network(ranges, model.architecture, np.ones(model.architecture.features))
    layers = {}
    for name, (inputs, output) in ranges.of_layer.items():
        if name == HEAD:
            gain, bias = 1, model.weights[f"{name}.bias"]
        else:
            weight, bias, mean, variance = (model.weights[f"{name}.{part}"] for part in NORM_PARTS)
            gain = weight / np.sqrt(variance + NORM_EPSILON)
            bias = bias - mean * gain
        factors = (np.concatenate(inputs)[:, None] * (gain / output)).astype(np.float32)
        layers[name] = model.weights[f"{name}.kernel"] * factors, (bias / output).astype(np.float32)
    return layers


class _Ranges:
    """Runs the network on each channel's expected range. Tensors that are added share one array of them."""

    def __init__(self, weights: dict[str, np.ndarray]) -> None:
        self.weights = weights
        self.of_layer: dict[str, tuple[Sequence[np.ndarray], np.ndarray]] = {}

    def convolve(
        self, layer: Layer, inputs: Sequence[np.ndarray], shortcut: Shortcut | None = None
    ) -> np.ndarray:
        if shortcut is None:
            return self._add(layer, inputs, np.full(layer.width, SMALLEST_RANGE))
        total = self.convolve(shortcut.layer, shortcut.inputs) if shortcut.layer else shortcut.inputs[0]
        return self._add(layer, inputs, total)

    def point_layer(self, layer: Layer, points: np.ndarray, voxels: np.ndarray, stride: int) -> np.ndarray:
        return self._add(layer, [points], voxels)

    def to_points(self, voxels: np.ndarray, stride: int) -> np.ndarray:
        return voxels

    to_voxels = to_points

    def classify(self, layer: Layer, points: np.ndarray) -> np.ndarray:
        self.of_layer[layer.name] = [points], np.ones(layer.width)
        return points

    def _add(self, layer: Layer, inputs: Sequence[np.ndarray], total: np.ndarray) -> np.ndarray:
        weight, bias = self.weights[f"{layer.name}.weight"], self.weights[f"{layer.name}.bias"]
        total += DEVIATIONS * np.abs(weight) + np.maximum(bias, 0)
        self.of_layer[layer.name] = inputs, total
        return total
