"""Time, arithmetic and memory."""

import resource
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from statistics import median
from time import perf_counter
from typing import Any

import numpy as np

from spvnas_pipeline.models.fused import FusedNetwork
from spvnas_pipeline.models.preprocessing import prepare
from spvnas_pipeline.segmenter import Segmenter
from spvnas_pipeline.sparse.cpu.decisions import decide
from spvnas_pipeline.sparse.cpu.layer import Rows, run_layer
from spvnas_pipeline.sparse.cpu.maps import BLOCK, identity_pairs
from spvnas_pipeline.sparse.cpu.packing import pack_kernel
from spvnas_pipeline.sparse.cpu.runtime import Workers, zeros
from spvnas_pipeline.sparse.cpu.target import FORMATS, HOST, LANES

STAGES = {
    "voxelise": ("prepare", "voxelize", "coarsen"),
    "maps": ("kernel_map", "pooling", "interpolation"),
    "convolve": ("convolve",),
    "points": ("fuse", "to_points", "to_voxels"),
    "classify": ("classify", "decide"),
}


def median_ms(function: Callable[[Any], Any], inputs: Sequence[Any], calls: int) -> float:
    """After one call that is not timed, each call gets the next input in turn."""
    function(inputs[-1])
    times = []
    for call in range(calls):
        start = perf_counter()
        function(inputs[call % len(inputs)])
        times.append(perf_counter() - start)
    return 1e3 * median(times)


def peak_memory_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def arithmetic_limit_gmacs(workers: Workers, precision: str) -> float:
    """The rate of the kernel on full tiles whose operands all stay in cache, in GMAC a second."""
    rows, offsets, depth, width = 16 * workers.threads * BLOCK, 27, 128, HOST.tile_vectors * LANES
    inputs = Rows(zeros((rows, depth), FORMATS[precision].activation), np.ones(rows, np.float32))
    same = identity_pairs(rows)
    blocks = same.rows[:rows].reshape(-1, 1, BLOCK).repeat(offsets, 1)
    spans = BLOCK * (np.arange(len(blocks) * offsets).reshape(-1, offsets, 1) + np.arange(2))
    terms = [
        (
            inputs,
            pack_kernel(np.ones((offsets, depth, width), np.float32), precision),
            same._replace(rows=blocks.ravel(), spans=spans),
        )
    ]
    bias = np.zeros(width, np.float32)
    best_ms = min(median_ms(lambda _: run_layer(workers, rows, bias, terms), [None], 3) for _ in range(2))
    return rows * offsets * depth * width / best_ms / 1e6


def stage_ms(segmenter: Segmenter, scans: Sequence[np.ndarray]) -> dict[str, float]:
    """The mean time of each stage of the native CPU path."""
    network, watch = FusedNetwork(segmenter.model, segmenter.precision, segmenter.workers), _Stopwatch()
    for points in scans:
        sample = watch.time("prepare", prepare, points, segmenter.preprocessing)
        logits = network(sample, partial(_Watched, watch))
        watch.time("decide", decide, segmenter.workers, logits, segmenter.raw_ids, sample.rows)
    return {
        stage: 1e3 * sum(watch.seconds[name] for name in names) / len(scans)
        for stage, names in STAGES.items()
    }


class _Stopwatch:
    def __init__(self) -> None:
        self.seconds: dict[str, float] = defaultdict(float)

    def time(self, name: str, function: Callable, *arguments: Any) -> Any:
        """Call `function`, and charge `name` for the time that no timed call inside it took."""
        start = perf_counter() - sum(self.seconds.values())
        result = function(*arguments)
        self.seconds[name] += perf_counter() - sum(self.seconds.values()) - start
        return result


class _Watched:
    def __init__(self, watch: _Stopwatch, part: Any) -> None:
        self._watch, self._part = watch, part

    def __getattr__(self, name: str) -> Callable:
        return partial(self._watch.time, name, getattr(self._part, name))
