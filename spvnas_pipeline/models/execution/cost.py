"""How much arithmetic a network spends on a scan."""

import numpy as np

from spvnas_pipeline.models.architecture import Architecture
from spvnas_pipeline.models.inputs.preprocessing import Sample
from spvnas_pipeline.models.wiring import Layer, layer_shapes
from spvnas_pipeline.sparse.core.voxels import Pyramid
from spvnas_pipeline.sparse.cpu.hardware.runtime import Workers
from spvnas_pipeline.sparse.cpu.mapper import CpuMapper


def count_macs(architecture: Architecture, sample: Sample) -> int:
    """Multiply-accumulates of the convolutions and linear layers; absent neighbours cost nothing."""
    batch = np.zeros(len(sample.kept), np.int32)
    pyramid = Pyramid(CpuMapper(Workers(1)), sample.positions, batch, sample.on_grid)

    def pairs(layer: Layer) -> int:
        if layer.source is None:
            return pyramid.point_count
        return pyramid.kernel_map(layer.source, layer.target, layer.size).pairs.total

    return sum(
        pairs(layer) * sum(inputs) * layer.width for layer, inputs in layer_shapes(architecture).values()
    )
