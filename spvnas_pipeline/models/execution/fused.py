"""Inference on the CPU without PyTorch: batch normalisation is folded and each layer is one kernel call."""

from collections.abc import Sequence

import numpy as np

from spvnas_pipeline.models.architecture import Architecture
from spvnas_pipeline.models.execution.folding import folded_layers
from spvnas_pipeline.models.inputs.preprocessing import Sample
from spvnas_pipeline.models.model_file import Model
from spvnas_pipeline.models.wiring import Layer, Shortcut, layer_shapes, run_network
from spvnas_pipeline.sparse.core.voxels import Points
from spvnas_pipeline.sparse.cpu.blends import Blend
from spvnas_pipeline.sparse.cpu.host.packing import Packed, pack_kernel
from spvnas_pipeline.sparse.cpu.host.processor import padded
from spvnas_pipeline.sparse.cpu.host.runtime import Threads
from spvnas_pipeline.sparse.cpu.layer import Activations, Term, apply_blend, padded_copy, run_layer
from spvnas_pipeline.sparse.cpu.mapper import CpuMapper, KernelMap
from spvnas_pipeline.sparse.cpu.maps import Pairs, identity_pairs


class FusedNetwork:
    """A model's weights, folded and packed for one precision."""

    def __init__(self, model: Model, precision: str, threads: Threads) -> None:
        self.architecture, self.precision, self.threads = model.architecture, precision, threads
        self.kernels: dict[str, list[Packed]] = {}
        self.biases: dict[str, np.ndarray] = {}
        folded = folded_layers(model)
        for index, (name, shape) in enumerate(layer_shapes(model.architecture).items()):
            kernel, bias = folded[name]
            parts = np.split(kernel, np.cumsum(shape.inputs[:-1], dtype=int), 1)
            # The first layer reads metres, which need all of float32's digits and have a sign.
            self.kernels[name] = [pack_kernel(part, precision if index else "fp32") for part in parts]
            self.biases[name] = np.pad(bias, (0, padded(len(bias)) - len(bias)))

    def __call__(self, sample: Sample) -> np.ndarray:
        """The logits of the kept points, then padding."""
        ops = FusedOperations(self, sample, CpuMapper(self.threads))
        return run_network(ops, self.architecture, ops.features).values


class FusedOperations:
    """The wiring's operations on one sample, whose input is `features`."""

    def __init__(self, network: FusedNetwork, sample: Sample, mapper: CpuMapper) -> None:
        self.threads, self.precision = network.threads, network.precision
        self.kernels, self.biases = network.kernels, network.biases
        self.points = _points(sample, mapper)
        self.features = Activations(sample.features if sample.on_grid else padded_copy(sample.features))

    def convolve(
        self, layer: Layer, inputs: Sequence[Activations], shortcut: Shortcut[Activations] | None = None
    ) -> Activations:
        terms, bias, residual = self._terms(layer, inputs), self.biases[layer.name], None
        if shortcut and shortcut.layer:
            terms += self._terms(shortcut.layer, shortcut.inputs)
            bias = bias + self.biases[shortcut.layer.name]
        elif shortcut:
            (residual,) = shortcut.inputs
        return run_layer(self.threads, bias, terms, relu=True, addend=residual, precision=self.precision)

    def point_layer(self, layer: Layer, points: Activations, voxels: Activations, stride: int) -> Activations:
        terms, bias = self._terms(layer, [points]), self.biases[layer.name]
        blend = self.points.interpolation(self.points.voxels(stride))
        return run_layer(
            self.threads, bias, terms, relu_before=True, addend=voxels, blend=blend, precision=self.precision
        )

    def to_points(self, voxels: Activations, stride: int) -> Activations:
        blend = self.points.interpolation(self.points.voxels(stride))
        return apply_blend(self.threads, voxels, blend) if blend else voxels

    def to_voxels(self, points: Activations, stride: int) -> Activations:
        blend = self.points.pooling(stride)
        return apply_blend(self.threads, points, blend) if blend else points

    def classify(self, layer: Layer, points: Activations) -> Activations:
        return run_layer(self.threads, self.biases[layer.name], self._terms(layer, [points]))

    def _terms(self, layer: Layer, inputs: Sequence[Activations]) -> list[Term]:
        pairs = _pairs(self.points, layer)
        return [(rows, kernel, pairs) for rows, kernel in zip(inputs, self.kernels[layer.name], strict=True)]


def count_macs(architecture: Architecture, sample: Sample) -> int:
    """Multiply-accumulates of the convolutions and linear layers; absent neighbours cost nothing."""
    points, shapes = _points(sample, CpuMapper(Threads(1))), layer_shapes(architecture).values()
    return sum(_pairs(points, layer).total * sum(inputs) * layer.width for layer, inputs in shapes)


def _points(sample: Sample, mapper: CpuMapper) -> Points[np.ndarray, KernelMap, Blend]:
    return Points(mapper, sample.positions, np.zeros(len(sample.kept), np.int32), on_grid=sample.on_grid)


def _pairs(points: Points[np.ndarray, KernelMap, Blend], layer: Layer) -> Pairs:
    if layer.size == 1:
        return identity_pairs(len(points.voxels(layer.source) if layer.source else points.positions))
    return points.kernel_map(layer.source, layer.target, layer.size).pairs
