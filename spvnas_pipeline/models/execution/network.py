"""Any `Architecture` as a PyTorch module. It is also the supernet of every smaller one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from perception_io.errors import InputError
from spvnas_pipeline.models.architecture import Architecture
from spvnas_pipeline.models.inputs.preprocessing import Sample
from spvnas_pipeline.models.model_file import Model
from spvnas_pipeline.models.wiring import NORM_PARTS, Layer, LayerShape, Shortcut, layer_shapes, run_network
from spvnas_pipeline.sparse.backends import engine_for
from spvnas_pipeline.sparse.core.interface import AnyEngine, Norm
from spvnas_pipeline.sparse.core.voxels import Points
from spvnas_pipeline.sparse.functional import convolve_onto, interpolate
from spvnas_pipeline.sparse.tensor import Layout, SparseTensor


class LayerWeights(nn.Module):
    """A kernel with its batch normalisation, or with its bias."""

    kernel: Tensor

    def __init__(self, shape: LayerShape) -> None:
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

    def sliced(self, shape: LayerShape) -> dict[str, Tensor]:
        """The weights of a narrower layer: the first channels of the output and of each of the inputs."""
        tensors = {part: getattr(self, part) for part in shape.tensors}
        if shape == self.shape:
            return tensors
        wanted, held = ((each.layer.width, *each.inputs) for each in (shape, self.shape))
        if any(width > limit for width, limit in zip(wanted, held, strict=True)):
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
        engine, on_grid = engine_for(device, self.backend), all(sample.on_grid for sample in samples)
        points = Points(engine, engine.array(positions), engine.array(batch), on_grid=on_grid)
        ops = TorchOperations(engine, points, self._tensors(subnet), self.momentum if self.training else None)
        return run_network(ops, subnet or self.architecture, features)

    def weights(self, subnet: Architecture | None = None) -> dict[str, np.ndarray]:
        """A copy of the weights, or of a subnet's, as a `Model` holds them."""
        return {name: tensor.detach().cpu().numpy().copy() for name, tensor in self._named(subnet).items()}

    @torch.no_grad()
    def load_weights(self, weights: Mapping[str, np.ndarray]) -> None:
        for name, tensor in self._named(None).items():
            tensor.copy_(torch.tensor(weights[name]))

    def _tensors(self, subnet: Architecture | None) -> dict[str, dict[str, Tensor]]:
        layers = cast(Mapping[str, LayerWeights], self.layers)
        shapes = layer_shapes(subnet or self.architecture)
        return {name: layers[name.replace(".", "_")].sliced(shape) for name, shape in shapes.items()}

    def _named(self, subnet: Architecture | None) -> dict[str, Tensor]:
        layers = self._tensors(subnet).items()
        return {f"{name}.{part}": tensor for name, parts in layers for part, tensor in parts.items()}


def torch_inference(model: Model, backend: str, device: str) -> Callable[[Sample], np.ndarray]:
    """A function from a sample to its logits."""
    if device == "cuda" and not torch.cuda.is_available():
        raise InputError("device cuda needs a GPU and a build of PyTorch with CUDA")
    engine_for(torch.device(device), backend)  # A missing back end is reported now.
    network = Network(model.architecture, backend).to(device).eval().requires_grad_(False)
    network.load_weights(model.weights)
    return lambda sample: network([sample]).cpu().numpy()


@dataclass
class TorchOperations:
    """The wiring's operations in the sparse library, on any engine and with gradients."""

    engine: AnyEngine
    points: Points
    tensors: dict[str, dict[str, Tensor]]
    momentum: float | None

    def convolve(
        self, layer: Layer, inputs: Sequence[SparseTensor], shortcut: Shortcut[SparseTensor] | None = None
    ) -> SparseTensor:
        residual = shortcut.inputs[0].features if shortcut else None
        if shortcut and shortcut.layer:
            projected = self._convolution(shortcut.layer, shortcut.inputs)
            residual = self.engine.normalise(projected.features, self._norm(shortcut.layer), relu=False)
        x = self._convolution(layer, inputs)
        return x.with_features(self.engine.normalise(x.features, self._norm(layer), True, residual))

    def point_layer(self, layer: Layer, points: Tensor, voxels: SparseTensor, stride: int) -> Tensor:
        x = self.engine.linear([points], self.tensors[layer.name]["kernel"])
        return self.engine.normalise(x, self._norm(layer), relu=True) + self.to_points(voxels, stride)

    def to_points(self, voxels: SparseTensor, stride: int) -> Tensor:
        return interpolate(voxels, self.points)

    def to_voxels(self, points: Tensor, stride: int) -> SparseTensor:
        blend = self.points.pooling(stride)
        return SparseTensor(self.engine.blend(points, blend) if blend else points, self._layout(stride))

    def classify(self, layer: Layer, points: Tensor) -> Tensor:
        tensors = self.tensors[layer.name]
        return self.engine.linear([points], tensors["kernel"]) + tensors["bias"]

    def _convolution(self, layer: Layer, inputs: Sequence[SparseTensor]) -> SparseTensor:
        kernel, transposed = self.tensors[layer.name]["kernel"], layer.source > layer.target
        return convolve_onto(self._layout(layer.target), inputs, kernel, layer.size, transposed)

    def _layout(self, stride: int) -> Layout:
        return Layout(self.engine, self.points.voxels(stride))

    def _norm(self, layer: Layer) -> Norm:
        return Norm._make([*(self.tensors[layer.name][part] for part in NORM_PARTS), self.momentum])
