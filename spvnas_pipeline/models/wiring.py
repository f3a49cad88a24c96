"""How the layers are connected. Training, fused inference and the shapes of the weights all follow this."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import prod
from typing import Generic, NamedTuple, Protocol, TypeVar

from spvnas_pipeline.models.architecture import Architecture, Stage

P = TypeVar("P")
V = TypeVar("V")
HEAD = "classifier"
"""The last layer's name in model files."""
NORM_PARTS = ("weight", "bias", "running_mean", "running_var")


class Layer(NamedTuple):
    """A convolution with `width` outputs, from voxels of one stride to another. Stride 0 is the points."""

    name: str
    width: int
    size: int = 1
    source: int = 0
    target: int = 0


@dataclass
class Shortcut(Generic[V]):
    """What a residual block adds: its input, through `layer` and batch normalisation if there is one."""

    layer: Layer | None
    inputs: Sequence[V]


class Operations(Protocol[P, V]):
    """One way to run the layers, with features of type `P` on points and of type `V` on voxels."""

    def convolve(self, layer: Layer, inputs: Sequence[V], shortcut: Shortcut[V] | None = None) -> V:
        """ReLU(BN(convolution of the concatenated inputs) + shortcut)"""

    def point_layer(self, layer: Layer, points: P, voxels: V, stride: int) -> P:
        """ReLU(BN(linear(points))) + to_points(voxels)"""

    def to_points(self, voxels: V, stride: int, /) -> P: ...

    def to_voxels(self, points: P, stride: int, /) -> V: ...

    def classify(self, layer: Layer, points: P) -> P: ...


def run_network(ops: Operations[P, V], architecture: Architecture, features: P) -> P:
    """The logits of each point."""

    def stage(name: str, shape: Stage, x: V, source: int, stride: int, skip: V | None) -> V:
        x = ops.convolve(Layer(f"{name}.transition", shape.transition, 2, source, stride), [x])
        inputs = [x] if skip is None else [x, skip]
        projects = architecture.always_project or skip is not None or shape.transition != shape.width
        for index, middle in enumerate(shape.middles):
            block = f"{name}.block{index}"
            projection = Layer(f"{block}.shortcut", shape.width, 1, stride, stride)
            shortcut = Shortcut(projection if projects and index == 0 else None, inputs)
            x = ops.convolve(Layer(f"{block}.first", middle, 3, stride, stride), inputs)
            inputs = [ops.convolve(Layer(f"{block}.second", shape.width, 3, stride, stride), [x], shortcut)]
        return inputs[0]

    x, stride = ops.to_voxels(features, 1), 1
    for index, width in enumerate(architecture.stem):
        x = ops.convolve(Layer(f"stem{index}", width, 3, 1, 1), [x])
    skips = [x]
    if architecture.point_branch:
        points = ops.to_points(x, 1)
        x = ops.to_voxels(points, 1)

    for index, shape in enumerate(architecture.encoder):
        x, stride = stage(f"encoder{index}", shape, x, stride, 2 * stride, None), 2 * stride
        skips.append(x)
    skips.pop()

    width = architecture.encoder[-1].width
    for index, shape in enumerate(architecture.decoder):
        if architecture.point_branch and index in (0, len(architecture.decoder) // 2):
            points = ops.point_layer(Layer("points1" if index else "points0", width), points, x, stride)
            x = ops.to_voxels(points, stride)
        x = stage(f"decoder{index}", shape, x, stride, stride // 2, skips.pop())
        width, stride = shape.width, stride // 2

    if architecture.point_branch:
        points = ops.point_layer(Layer("points2", width), points, x, 1)
    else:
        points = ops.to_points(x, 1)
    return ops.classify(Layer(HEAD, architecture.classes), points)


class LayerShape(NamedTuple):
    layer: Layer
    inputs: tuple[int, ...]
    """The widths of the inputs that are concatenated."""

    @property
    def tensors(self) -> dict[str, tuple[int, ...]]:
        """The layer's weights, by the last part of their name."""
        vectors = ("bias",) if self.layer.name == HEAD else NORM_PARTS
        kernel = (self.layer.size**3, sum(self.inputs), self.layer.width)
        return {"kernel": kernel} | dict.fromkeys(vectors, (self.layer.width,))


class _Widths:
    """Runs the network on channel counts, to record the input widths of each layer."""

    def __init__(self) -> None:
        self.shapes: dict[str, LayerShape] = {}

    def convolve(self, layer: Layer, inputs: Sequence[int], shortcut: Shortcut | None = None) -> int:
        self.shapes[layer.name] = LayerShape(layer, tuple(inputs))
        if shortcut and shortcut.layer:
            self.convolve(shortcut.layer, shortcut.inputs)
        return layer.width

    def point_layer(self, layer: Layer, points: int, voxels: int, stride: int) -> int:
        return self.convolve(layer, [points])

    def to_points(self, voxels: int, stride: int) -> int:
        return voxels

    to_voxels = to_points

    def classify(self, layer: Layer, points: int) -> int:
        return self.convolve(layer, [points])


@lru_cache(64)
def layer_shapes(architecture: Architecture) -> dict[str, LayerShape]:
    """Every layer, in the order in which they run."""
    widths = _Widths()
    run_network(widths, architecture, architecture.features)
    return widths.shapes


def weight_shapes(architecture: Architecture) -> dict[str, tuple[int, ...]]:
    shapes = layer_shapes(architecture).items()
    return {f"{name}.{part}": size for name, shape in shapes for part, size in shape.tensors.items()}


def parameter_count(architecture: Architecture) -> int:
    return sum(prod(size) for name, size in weight_shapes(architecture).items() if ".running_" not in name)
