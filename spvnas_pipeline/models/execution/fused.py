"""Inference on the CPU without PyTorch: batch normalisation is folded and each layer is one kernel call."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from spvnas_pipeline.models.execution.folding import folded_layers
from spvnas_pipeline.models.inputs.preprocessing import Sample
from spvnas_pipeline.models.model_file import Model
from spvnas_pipeline.models.wiring import Layer, Shortcut, layer_shapes, run_network
from spvnas_pipeline.sparse.core.voxels import Pyramid
from spvnas_pipeline.sparse.cpu.hardware.packing import Packed, pack_kernel
from spvnas_pipeline.sparse.cpu.hardware.processor import padded
from spvnas_pipeline.sparse.cpu.hardware.runtime import Workers
from spvnas_pipeline.sparse.cpu.layer import Rows, Term, blend_rows, padded_copy, run_layer
from spvnas_pipeline.sparse.cpu.mapper import CpuMapper
from spvnas_pipeline.sparse.cpu.maps import identity_pairs


class FusedNetwork:
    """A model's weights, folded and packed for one precision."""

    def __init__(self, model: Model, precision: str, workers: Workers) -> None:
        self.architecture, self.precision, self.workers = model.architecture, precision, workers
        self.kernels: dict[str, list[Packed]] = {}
        self.biases: dict[str, np.ndarray] = {}
        folded = folded_layers(model)
        for index, (name, shape) in enumerate(layer_shapes(model.architecture).items()):
            kernel, bias = folded[name]
            parts = np.split(kernel, np.cumsum(shape.inputs[:-1], dtype=int), 1)
            # The first layer reads metres, which need all of float32's digits and have a sign.
            self.kernels[name] = [pack_kernel(part, precision if index else "fp32") for part in parts]
            self.biases[name] = np.pad(bias, (0, padded(len(bias)) - len(bias)))

    def __call__(self, sample: Sample, watched: Callable[[Any], Any] = lambda part: part) -> np.ndarray:
        """The logits of the kept points, then padding. A profiler wraps the parts in `watched`."""
        batch = np.zeros(len(sample.kept), np.int32)
        pyramid = Pyramid(watched(CpuMapper(self.workers)), sample.positions, batch, sample.on_grid)
        features = Rows(sample.features if sample.on_grid else padded_copy(sample.features))
        return run_network(watched(FusedOperations(self, pyramid)), self.architecture, features).values


class FusedOperations:
    def __init__(self, network: FusedNetwork, pyramid: Pyramid) -> None:
        self.network, self.pyramid = network, pyramid

    def convolve(self, layer: Layer, inputs: Sequence[Rows], shortcut: Shortcut | None = None) -> Rows:
        terms, bias, residual = self._terms(layer, inputs), self.network.biases[layer.name], None
        if shortcut and shortcut.layer:
            terms += self._terms(shortcut.layer, shortcut.inputs)
            bias = bias + self.network.biases[shortcut.layer.name]
        elif shortcut:
            (residual,) = shortcut.inputs
        count, precision = terms[0][2].targets, self.network.precision
        return run_layer(
            self.network.workers, count, bias, terms, relu=True, addend=residual, precision=precision
        )

    def fuse(self, layer: Layer, points: Rows, voxels: Rows, level: int) -> Rows:
        return run_layer(
            self.network.workers,
            self.pyramid.point_count,
            self.network.biases[layer.name],
            self._terms(layer, [points]),
            relu_before=True,
            addend=voxels,
            blend=self.pyramid.interpolation(level),
            precision=self.network.precision,
        )

    def to_points(self, voxels: Rows, level: int) -> Rows:
        blend = self.pyramid.interpolation(level)
        return blend_rows(self.network.workers, voxels, blend) if blend else voxels

    def to_voxels(self, points: Rows, level: int) -> Rows:
        blend = self.pyramid.pooling(level)
        return blend_rows(self.network.workers, points, blend) if blend else points

    def classify(self, layer: Layer, points: Rows) -> Rows:
        bias = self.network.biases[layer.name]
        return run_layer(self.network.workers, self.pyramid.point_count, bias, self._terms(layer, [points]))

    def _terms(self, layer: Layer, inputs: Sequence[Rows]) -> list[Term]:
        if layer.size == 1:
            pairs = identity_pairs(len(inputs[0].values))
        else:
            pairs = self.pyramid.kernel_map(layer.source, layer.target, layer.size).pairs
        return [
            (rows, kernel, pairs)
            for rows, kernel in zip(inputs, self.network.kernels[layer.name], strict=True)
        ]
