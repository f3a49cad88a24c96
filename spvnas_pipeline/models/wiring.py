"""How the layers are connected. Training, fused inference and the shapes of the weights all follow this."""

from collections.abc import Sequence
from functools import lru_cache
from math import prod
from typing import Generic, NamedTuple, Protocol, TypeVar

from spvnas_pipeline.models.architecture import Architecture, Stage

T = TypeVar("T")
CLASSIFIER = "classifier"
NORM_PARTS = ("weight", "bias", "running_mean", "running_var")


class Layer(NamedTuple):
    """A convolution with `width` outputs from one level to another; level None is the points."""

    name: str
    width: int
    size: int = 1
    source: int | None = None
    target: int | None = None


class Shortcut(NamedTuple):
    """What a residual block adds: its input, through `layer` and batch normalisation if there is one."""

    layer: Layer | None
    inputs: Sequence


class Operations(Protocol, Generic[T]):
    def convolve(self, layer: Layer, inputs: Sequence[T], shortcut: Shortcut | None = None) -> T:
        """ReLU(BN(convolution of the joined inputs) + shortcut)"""

    def fuse(self, layer: Layer, points: T, voxels: T, level: int) -> T:
        """ReLU(BN(linear(points))) + to_points(voxels)"""

    def to_points(self, voxels: T, level: int, /) -> T: ...

    def to_voxels(self, points: T, level: int, /) -> T: ...

    def classify(self, layer: Layer, points: T) -> T: ...


def run_network(ops: Operations[T], architecture: Architecture, features: T) -> T:
    """The logits of each point."""

    def stage(name: str, shape: Stage, x: T, source: int, level: int, skip: T | None) -> T:
        x = ops.convolve(Layer(f"{name}.transition", shape.transition, 2, source, level), [x])
        inputs = [x] if skip is None else [x, skip]
        projects = architecture.always_project or skip is not None or shape.transition != shape.width
        for index, middle in enumerate(shape.middles):
            block = f"{name}.block{index}"
            projection = Layer(f"{block}.shortcut", shape.width, 1, level, level)
            shortcut = Shortcut(projection if projects and index == 0 else None, inputs)
            x = ops.convolve(Layer(f"{block}.first", middle, 3, level, level), inputs)
            inputs = [ops.convolve(Layer(f"{block}.second", shape.width, 3, level, level), [x], shortcut)]
        return inputs[0]

    depth = len(architecture.encoder)
    x = ops.to_voxels(features, 0)
    for index, width in enumerate(architecture.stem):
        x = ops.convolve(Layer(f"stem{index}", width, 3, 0, 0), [x])
    skips = [x]
    if architecture.point_branch:
        points = ops.to_points(x, 0)
        x = ops.to_voxels(points, 0)

    for level, shape in enumerate(architecture.encoder):
        x = stage(f"encoder{level}", shape, x, level, level + 1, None)
        skips.append(x)
    skips.pop()

    width = architecture.encoder[-1].width
    for index, shape in enumerate(architecture.decoder):
        level = depth - index
        if architecture.point_branch and index in (0, depth // 2):
            points = ops.fuse(Layer("points1" if index else "points0", width), points, x, level)
            x = ops.to_voxels(points, level)
        x, width = stage(f"decoder{index}", shape, x, level, level - 1, skips.pop()), shape.width

    points = (
        ops.fuse(Layer("points2", width), points, x, 0) if architecture.point_branch else ops.to_points(x, 0)
    )
    return ops.classify(Layer(CLASSIFIER, architecture.classes), points)


class Shape(NamedTuple):
    layer: Layer
    inputs: tuple[int, ...]
    """The widths of the inputs that are joined."""

    @property
    def tensors(self) -> dict[str, tuple[int, ...]]:
        """The layer's weights, by their name after the layer's."""
        vectors = ("bias",) if self.layer.name == CLASSIFIER else NORM_PARTS
        kernel = (self.layer.size**3, sum(self.inputs), self.layer.width)
        return {"kernel": kernel} | dict.fromkeys(vectors, (self.layer.width,))


class _Widths:
    """Operations on nothing but widths, which note what each layer is given."""

    def __init__(self) -> None:
        self.shapes: dict[str, Shape] = {}

    def convolve(self, layer: Layer, inputs: Sequence[int], shortcut: Shortcut | None = None) -> int:
        self.shapes[layer.name] = Shape(layer, tuple(inputs))
        if shortcut and shortcut.layer:
            self.convolve(shortcut.layer, shortcut.inputs)
        return layer.width

    def fuse(self, layer: Layer, points: int, voxels: int, level: int) -> int:
        return self.convolve(layer, [points])

    def to_points(self, voxels: int, level: int) -> int:
        return voxels

    to_voxels = to_points

    def classify(self, layer: Layer, points: int) -> int:
        return self.convolve(layer, [points])


@lru_cache(64)
def layer_shapes(architecture: Architecture) -> dict[str, Shape]:
    """Every layer, in the order in which they run."""
    widths = _Widths()
    run_network(widths, architecture, architecture.features)
    return widths.shapes


def weight_shapes(architecture: Architecture) -> dict[str, tuple[int, ...]]:
    shapes = layer_shapes(architecture).items()
    return {f"{name}.{part}": size for name, shape in shapes for part, size in shape.tensors.items()}


def parameter_count(architecture: Architecture) -> int:
    return sum(prod(size) for name, size in weight_shapes(architecture).items() if ".running_" not in name)
