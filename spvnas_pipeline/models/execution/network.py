"""Any `Architecture` as a PyTorch module. It is also the supernet of every smaller one."""

from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from perception_io.errors import InputError
from spvnas_pipeline.models.architecture import Architecture
from spvnas_pipeline.models.inputs.preprocessing import Sample
from spvnas_pipeline.models.model_file import Model
from spvnas_pipeline.models.wiring import NORM_PARTS, Layer, Shape, Shortcut, layer_shapes, run_network
from spvnas_pipeline.sparse.backends import engine_for
from spvnas_pipeline.sparse.core.reference import Norm
from spvnas_pipeline.sparse.core.voxels import Pyramid


class LayerWeights(nn.Module):
    """A kernel with its batch normalisation, or with its bias."""

    kernel: Tensor

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        for part, size in shape.tensors.items():
            values = torch.ones(size) if part in ("weight", "running_var") else torch.zeros(size)
            if part == "kernel":
                values.uniform_(-1, 1).div_((size[0] * size[1]) ** 0.5)
            if part.startswith("running_"):
                self.register_buffer(part, values)
            else:
                self.register_parameter(part, nn.Parameter(values))

    def leading(self, shape: Shape) -> dict[str, Tensor]:
        """The weights of a layer of `shape`: the leading channels of the output and of each joined input."""
        tensors = {part: getattr(self, part) for part in shape.tensors}
        if shape == self.shape:
            return tensors
        sizes = zip(
            (shape.layer.width, *shape.inputs), (self.shape.layer.width, *self.shape.inputs), strict=True
        )
        if any(wanted > held for wanted, held in sizes):
            raise ValueError(f"the subnet's {shape.layer.name} is wider than the network's")
        tensors = {part: tensor[..., : shape.layer.width] for part, tensor in tensors.items()}
        spans = zip(accumulate(self.shape.inputs, initial=0), shape.inputs, strict=False)
        return tensors | {"kernel": torch.cat([tensors["kernel"][:, at : at + n] for at, n in spans], 1)}


class Network(nn.Module):
    def __init__(self, architecture: Architecture, backend: str = "native") -> None:
        super().__init__()
        self.architecture, self.backend = architecture, backend
        self.momentum = 0.1
        """How far each training batch moves the running statistics."""
        shapes = layer_shapes(architecture)
        self.layers = nn.ModuleDict({name.replace(".", "_"): LayerWeights(shapes[name]) for name in shapes})

    def forward(self, samples: Sequence[Sample], subnet: Architecture | None = None) -> Tensor:
        """The logits of the samples' kept points, one sample after another."""
        device = next(self.parameters()).device
        features, positions, batch = (
            torch.from_numpy(np.concatenate(arrays)).to(device)
            for arrays in (
                [sample.features for sample in samples],
                [sample.positions for sample in samples],
                [np.full(len(sample.kept), index, np.int32) for index, sample in enumerate(samples)],
            )
        )
        engine = engine_for(device, self.backend)
        pyramid = Pyramid(engine, positions, batch, all(sample.on_grid for sample in samples))
        ops = TorchOperations(
            engine, pyramid, self._tensors(subnet), self.momentum if self.training else None
        )
        return run_network(ops, subnet or self.architecture, features)

    def weights(self, subnet: Architecture | None = None) -> dict[str, np.ndarray]:
        """A copy of the weights, or of a subnet's, as a `Model` holds them."""
        return {name: tensor.detach().cpu().numpy().copy() for name, tensor in self._named(subnet).items()}

    @torch.no_grad()
    def load_weights(self, weights: Mapping[str, np.ndarray]) -> None:
        for name, tensor in self._named(None).items():
            tensor.copy_(torch.tensor(weights[name]))

    def _tensors(self, subnet: Architecture | None) -> dict[str, dict[str, Tensor]]:
        layers: Any = self.layers
        shapes = layer_shapes(subnet or self.architecture)
        return {name: layers[name.replace(".", "_")].leading(shape) for name, shape in shapes.items()}

    def _named(self, subnet: Architecture | None) -> dict[str, Tensor]:
        layers = self._tensors(subnet).items()
        return {f"{name}.{part}": tensor for name, parts in layers for part, tensor in parts.items()}


def evaluator(model: Model, backend: str, device: str) -> Callable[[Sample], np.ndarray]:
    """A function from a sample to its logits."""
    if device == "cuda" and not torch.cuda.is_available():
        raise InputError("device cuda needs a GPU and a build of PyTorch with CUDA")
    engine_for(torch.device(device), backend)  # A missing back end is reported now.
    network = Network(model.architecture, backend).to(device).eval().requires_grad_(False)
    network.load_weights(model.weights)
    return lambda sample: network([sample]).cpu().numpy()


class TorchOperations:
    """The wiring's operations on any engine, one at a time and with gradients."""

    def __init__(self, engine: Any, pyramid: Pyramid, tensors: dict, momentum: float | None) -> None:
        self.engine, self.pyramid, self.tensors, self.momentum = engine, pyramid, tensors, momentum

    def convolve(self, layer: Layer, inputs: Sequence[Tensor], shortcut: Shortcut | None = None) -> Tensor:
        residual = None
        if shortcut and shortcut.layer:
            residual = self._normalised(shortcut.layer, shortcut.inputs, False)
        elif shortcut:
            (residual,) = shortcut.inputs
        return self._normalised(layer, inputs, True, residual)

    def fuse(self, layer: Layer, points: Tensor, voxels: Tensor, level: int) -> Tensor:
        return self.convolve(layer, [points]) + self.to_points(voxels, level)

    def to_points(self, voxels: Tensor, level: int) -> Tensor:
        blend = self.pyramid.interpolation(level)
        return self.engine.blend(voxels, blend) if blend else voxels

    def to_voxels(self, points: Tensor, level: int) -> Tensor:
        blend = self.pyramid.pooling(level)
        return self.engine.blend(points, blend) if blend else points

    def classify(self, layer: Layer, points: Tensor) -> Tensor:
        tensors = self.tensors[layer.name]
        return self.engine.linear([points], tensors["kernel"]) + tensors["bias"]

    def _normalised(
        self, layer: Layer, inputs: Sequence[Tensor], relu: bool, residual: Tensor | None = None
    ) -> Tensor:
        tensors = self.tensors[layer.name]
        if layer.size == 1:
            x = self.engine.linear(inputs, tensors["kernel"])
        else:
            kernel_map = self.pyramid.kernel_map(layer.source, layer.target, layer.size)
            x = self.engine.convolve(inputs, tensors["kernel"], kernel_map)
        norm = Norm._make([*(tensors[part] for part in NORM_PARTS), self.momentum])
        return self.engine.normalise(x, norm, relu, residual)
