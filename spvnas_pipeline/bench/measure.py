"""Time, arithmetic and memory."""

import resource
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from inspect import getmembers, ismethod
from time import perf_counter
from timeit import timeit
from types import SimpleNamespace
from typing import Any, TypeVar, cast

import numpy as np

from spvnas_pipeline.models.execution.fused import FusedNetwork, FusedOperations
from spvnas_pipeline.models.inputs.preprocessing import prepare
from spvnas_pipeline.models.wiring import run_network
from spvnas_pipeline.segmenter import Segmenter
from spvnas_pipeline.sparse.cpu.host.packing import pack_kernel
from spvnas_pipeline.sparse.cpu.host.processor import FORMATS, HOST, LANES
from spvnas_pipeline.sparse.cpu.host.runtime import Threads, zeros
from spvnas_pipeline.sparse.cpu.layer import Activations, run_layer
from spvnas_pipeline.sparse.cpu.mapper import CpuMapper
from spvnas_pipeline.sparse.cpu.maps import BLOCK, Pairs, identity_pairs
from spvnas_pipeline.sparse.cpu.softmax import top_class

T = TypeVar("T")
STAGES = {
    "voxelise": ("prepare", "voxelize", "coarsen"),
    "maps": ("kernel_map", "pooling", "interpolation"),
    "convolve": ("convolve",),
    "points": ("point_layer", "to_points", "to_voxels"),
    "classify": ("classify", "top_class"),
}


def typical_ms(function: Callable[[T], object], inputs: Sequence[T], passes: int) -> float:
    """The median over the inputs of each one's best time. Every pass calls `function` once on each."""
    seconds = [[timeit(partial(function, given), number=1) for given in inputs] for _ in range(passes)]
    return 1e3 * float(np.median(np.min(seconds, 0)))


def peak_memory_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def arithmetic_limit_gmacs(threads: Threads, precision: str) -> float:
    """The rate of the kernel on full tiles whose operands all stay in cache, in GMAC a second."""
    rows, offsets, depth, width = 16 * threads.count * BLOCK, 27, 128, HOST.tile_vectors * LANES
    inputs = Activations(zeros((rows, depth), FORMATS[precision].activation), np.ones(rows, np.float32))
    blocks = identity_pairs(rows).rows[:rows].reshape(-1, 1, BLOCK).repeat(offsets, 1)
    spans = BLOCK * (np.arange(len(blocks) * offsets).reshape(-1, offsets, 1) + np.arange(2))
    kernel = pack_kernel(np.ones((offsets, depth, width), np.float32), precision)
    terms, bias = [(inputs, kernel, Pairs(blocks.ravel(), spans, rows))], np.zeros(width, np.float32)
    best_ms = typical_ms(partial(run_layer, threads, bias), [terms], 6)
    return rows * offsets * depth * width / best_ms / 1e6


def stage_ms(segmenter: Segmenter, scans: Sequence[np.ndarray]) -> dict[str, float]:
    """The median time of each stage of the native CPU path."""
    network = FusedNetwork(segmenter.model, segmenter.precision, segmenter.threads)
    watches = [_Stopwatch() for _ in scans]
    for points, watch in zip(scans, watches, strict=True):
        sample = watch.time("prepare", prepare, points, segmenter.preprocessing)
        ops = FusedOperations(network, sample, watch.timed(CpuMapper(segmenter.threads)))
        logits = run_network(watch.timed(ops), network.architecture, ops.features).values
        watch.time("top_class", top_class, segmenter.threads, logits, segmenter.raw_ids, sample.rows)
    return {
        stage: 1e3 * float(np.median([sum(watch.seconds[name] for name in names) for watch in watches]))
        for stage, names in STAGES.items()
    }


class _Stopwatch:
    def __init__(self) -> None:
        self.seconds: dict[str, float] = defaultdict(float)

    def time(self, name: str, function: Callable[..., T], *arguments: Any) -> T:
        """Call `function`, and charge `name` for the time that no timed call inside it took."""
        start = perf_counter() - sum(self.seconds.values())
        result = function(*arguments)
        self.seconds[name] += perf_counter() - sum(self.seconds.values()) - start
        return result

    def timed(self, part: T) -> T:
        """A proxy for `part` that times each of its methods."""
        methods = {name: partial(self.time, name, method) for name, method in getmembers(part, ismethod)}
        return cast(T, SimpleNamespace(**methods))
