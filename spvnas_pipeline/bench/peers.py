"""The same networks on other libraries, for timing.

The comparison favours the peers. They run only the voxel branch, and get our voxelisation for free.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from torch import Tensor

from spvnas_pipeline.models.execution.folding import folded_layers
from spvnas_pipeline.models.execution.network import torch_inference
from spvnas_pipeline.models.inputs.preprocessing import Sample, prepare
from spvnas_pipeline.models.model_file import Model
from spvnas_pipeline.models.wiring import Layer, Shortcut, layer_shapes, run_network, weight_shapes
from spvnas_pipeline.sparse.core.reference import concatenate


def voxel_branch(model: Model) -> Model:
    architecture = model.architecture.model_copy(update={"point_branch": False})
    weights = {name: model.weights[name] for name in weight_shapes(architecture)}
    multiplier, divisor = model.preprocessing.rescale or (1, 1)
    voxel_size_m = model.preprocessing.voxel_size_m * divisor / multiplier
    preprocessing = model.preprocessing.model_copy(update={"rescale": None, "voxel_size_m": voxel_size_m})
    return replace(model, architecture=architecture, preprocessing=preprocessing, weights=weights)


def installed_peers(model: Model, threads: int) -> dict[str, Callable[[np.ndarray], np.ndarray]]:
    """Each peer's function from points to class indices."""
    model = voxel_branch(model)
    torch.set_num_threads(threads)

    def label(network: Callable[[Sample], np.ndarray], points: np.ndarray) -> np.ndarray:
        sample = prepare(points, model.preprocessing)
        return network(sample).argmax(1)[sample.rows]

    peers: dict[str, Callable[[np.ndarray], np.ndarray]] = {}
    if find_spec("spconv"):
        peers["spconv"] = partial(label, SpconvNetwork(model))
    if find_spec("MinkowskiEngine") and find_spec("torch_scatter"):
        peers["MinkowskiEngine"] = partial(label, torch_inference(model, "minkowski", "cpu"))
    return peers


class SpconvNetwork:
    """A voxel branch on spconv, with batch normalisation folded and each neighbour map built once."""

    def __init__(self, model: Model) -> None:
        from spconv import pytorch as spconv

        self.spconv, self.architecture = spconv, model.architecture
        self.layers: dict[str, Any] = {}
        folded = folded_layers(model)
        for name, (layer, _) in layer_shapes(model.architecture).items():
            kernel, bias = map(torch.tensor, folded[name])
            self.layers[name] = kernel[0] if layer.size == 1 else self._convolution(layer, kernel), bias

    def _convolution(self, layer: Layer, kernel: Tensor) -> Any:
        _, inputs, outputs = kernel.shape
        options = {"bias": False, "indice_key": f"{layer.size}-{min(layer.source, layer.target)}"}
        if layer.size == 3:
            module = self.spconv.SubMConv3d(inputs, outputs, 3, **options)
        elif layer.source < layer.target:
            module = self.spconv.SparseConv3d(inputs, outputs, 2, 2, **options)
        else:
            module = self.spconv.SparseInverseConv3d(inputs, outputs, 2, **options)
        module.weight.data = kernel.permute(2, 0, 1).reshape(module.weight.shape).contiguous()
        return module.eval()

    @torch.no_grad()
    def __call__(self, sample: Sample) -> np.ndarray:
        coarsest = 2 ** len(self.architecture.encoder)
        cells = sample.positions.astype(np.int32)
        cells -= cells.min(0) // coarsest * coarsest
        extent = (cells.max(0) // coarsest + 1) * coarsest
        indices = torch.from_numpy(np.pad(cells, ((0, 0), (1, 0))))
        x = self.spconv.SparseConvTensor(torch.from_numpy(sample.features), indices, extent.tolist(), 1)
        operations: Any = self  # All but `point_layer`, which a voxel branch never calls.
        return run_network(operations, self.architecture, x).numpy()

    def convolve(self, layer: Layer, inputs: Sequence[Any], shortcut: Shortcut | None = None) -> Any:
        convolution, bias = self.layers[layer.name]
        x = convolution(inputs[0].replace_feature(concatenate([x.features for x in inputs])))
        x.features.add_(bias)
        if shortcut:
            added = concatenate([x.features for x in shortcut.inputs])
            x.features.add_(self.classify(shortcut.layer, added) if shortcut.layer else added)
        x.features.relu_()
        return x

    def to_voxels(self, points: Any, stride: int) -> Any:
        return points

    def to_points(self, voxels: Any, stride: int) -> Any:
        return voxels.features

    def classify(self, layer: Layer, points: Tensor) -> Tensor:
        kernel, bias = self.layers[layer.name]
        return torch.addmm(bias, points, kernel)
