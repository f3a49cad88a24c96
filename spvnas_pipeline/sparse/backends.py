"""Choosing the engine for a back end and a device, and its self-test."""

import logging
from functools import cache

import torch

from perception_io.errors import InputError, unknown_name
from spvnas_pipeline.sparse.core.interface import AnyEngine
from spvnas_pipeline.sparse.core.reference import ReferenceEngine
from spvnas_pipeline.sparse.core.voxels import Points

BACKENDS = ("native", "minkowski", "reference")


def engine_for(device: torch.device, backend: str = "native") -> AnyEngine:
    if backend not in BACKENDS:
        raise unknown_name("back end", backend, BACKENDS)
    if backend == "minkowski":
        if device.type != "cpu":
            raise InputError("the minkowski back end runs only on the CPU")
        from spvnas_pipeline.sparse.minkowski import MinkowskiEngine

        return MinkowskiEngine()
    if backend == "native" and device.type == "cpu":
        from spvnas_pipeline.sparse.cpu.engine import CpuEngine

        return CpuEngine()
    if backend == "native" and device.type == "cuda":
        from spvnas_pipeline.sparse.gpu.engine import TritonEngine

        return TritonEngine()
    return ReferenceEngine()


def engine_of(features: torch.Tensor) -> AnyEngine:
    """The fast kernels serve float32, and the reference every other type."""
    return engine_for(features.device, "native" if features.dtype == torch.float32 else "reference")


@cache
def passes_self_test(device: str) -> bool:
    """Whether the device is there and its engine computes what the reference does on it."""
    if device == "cuda" and not torch.cuda.is_available():
        return False
    try:
        engines = engine_for(torch.device(device)), ReferenceEngine()
        torch.testing.assert_close(*(_exercise(engine, device) for engine in engines), rtol=1e-2, atol=1e-2)
    except Exception as error:  # No compiler, an old driver or a wrong answer: the device is unusable.
        reason = str(error).strip().partition("\n")[0]
        logging.getLogger(__name__).warning("not using %s, which failed its self-test: %s", device, reason)
        return False
    return True


def _exercise(engine: AnyEngine, device: str) -> torch.Tensor:
    """Every kind of operation once, on a small cloud."""
    generator = torch.Generator().manual_seed(0)

    def noise(*shape: int) -> torch.Tensor:
        return torch.randn(shape, generator=generator).to(device)

    batch = torch.zeros(500, dtype=torch.int32, device=device)
    points = Points(engine, engine.array(4 * noise(500, 3)), engine.array(batch))
    x = engine.blend(noise(500, 20), points.pooling(1))
    for source, target, size in ((1, 1, 3), (1, 2, 2), (2, 1, 2)):
        x = engine.convolve([x], noise(size**3, 20, 20) / 10, points.kernel_map(source, target, size))
    return engine.blend(x, points.interpolation(points.finest))
