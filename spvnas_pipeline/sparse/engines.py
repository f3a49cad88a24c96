"""Choosing the engine for a back end and a device."""

from typing import Any

import torch

from perception_io.errors import unknown_name
from spvnas_pipeline.sparse.reference import ReferenceEngine

BACKENDS = ("native", "minkowski", "reference")


def engine_for(device: torch.device, backend: str = "native") -> Any:
    """An object with the methods of `ReferenceEngine`."""
    if backend not in BACKENDS:
        raise unknown_name("back end", backend, BACKENDS)
    if backend == "minkowski":
        from spvnas_pipeline.sparse.minkowski import MinkowskiEngine

        return MinkowskiEngine()
    if backend == "native" and device.type == "cpu":
        from spvnas_pipeline.sparse.cpu.engine import CpuEngine

        return CpuEngine()
    if backend == "native" and device.type == "cuda":
        from spvnas_pipeline.sparse.gpu.engine import TritonEngine

        return TritonEngine()
    return ReferenceEngine()
