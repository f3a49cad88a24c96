"""Points in, labels out."""

from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import get_args

import numpy as np

from perception_io.errors import InputError, unknown_name
from perception_io.system import usable_cpus
from spvnas_pipeline.models.classes import UNLABELLED_COLOUR
from spvnas_pipeline.models.execution.fused import FusedNetwork, count_macs
from spvnas_pipeline.models.inputs.preprocessing import Sample, prepare
from spvnas_pipeline.models.loading import load_model
from spvnas_pipeline.models.model_file import Model
from spvnas_pipeline.settings import Precision, SegmentationSettings
from spvnas_pipeline.sparse.cpu.host.processor import HOST
from spvnas_pipeline.sparse.cpu.host.runtime import Threads
from spvnas_pipeline.sparse.cpu.softmax import top_class

MAX_DEFAULT_THREADS = 8
"""The coarsest grid of a scan has about this many blocks of work."""
GPU_DRIVER_NODES = (Path("/dev/nvidiactl"), Path("/dev/nvgpu"), Path("/dev/dxg"), Path("/dev/kfd"))


class Segmenter:
    """Labels N x 4 points (x, y, z in metres, intensity) or N x 3, in their order.

    Points that are no measurement (NaN, the origin, a kilometre away) are unlabelled: label 0, confidence 0
    and logits of 0.
    """

    def __init__(
        self,
        model: Model | str | Path | None = None,
        precision: str = "auto",
        device: str = "auto",
        backend: str = "native",
        threads: int = 0,
    ) -> None:
        if precision not in get_args(Precision):
            raise unknown_name("precision", precision, get_args(Precision))
        if device not in ("auto", "cpu", "cuda"):
            raise unknown_name("device", device, ("auto", "cpu", "cuda"))
        self.model = model if isinstance(model, Model) else load_model(model)
        self.notice, self.backend = self.model.notice, backend
        self.threads = Threads(threads or min(len(usable_cpus()), MAX_DEFAULT_THREADS))
        self.device = _automatic_device(precision, backend) if device == "auto" else device
        self._network: Callable[[Sample], np.ndarray]
        if backend == "native" and self.device == "cpu":
            self.precision = HOST.automatic_precision if precision == "auto" else precision
            self._network = FusedNetwork(self.model, self.precision, self.threads)
        elif precision in ("auto", "fp32"):
            from spvnas_pipeline.models.execution.network import torch_inference

            self.precision, self._network = "fp32", torch_inference(self.model, backend, self.device)
        else:
            raise InputError(f"precision {precision} needs the native back end on the CPU")

        # Upstream's SPVCNN rescales by 1. That shifts logits by 0.002, which only fp32 can resolve.
        exact = self.model.preprocessing
        self.preprocessing = exact if self.precision == "fp32" else exact.simplified()
        self.raw_ids = np.array([known.raw_ids[0] for known in self.model.classes], np.uint32)
        self._colours = np.full(1 << 16, UNLABELLED_COLOUR, np.uint32)
        self._colours[self.raw_ids] = [known.colour for known in self.model.classes]

    @classmethod
    def from_settings(cls, settings: SegmentationSettings, backend: str = "native") -> "Segmenter":
        return cls(settings.model, settings.precision, settings.device, backend, settings.threads)

    def predict(self, points: np.ndarray) -> np.ndarray:
        """Each point's raw class id, as uint32."""
        return self.segment(points)[0]

    def segment(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each point's raw class id, and that class's softmax probability as float32."""
        sample, logits = self._run(points)
        return top_class(self.threads, logits, self.raw_ids, sample.rows)

    def logits(self, points: np.ndarray) -> np.ndarray:
        """Points x classes, as float32."""
        sample, logits = self._run(points)
        return np.pad(logits[:, : len(self.raw_ids)], ((0, 1), (0, 0))).take(sample.rows, 0)

    def colours(self, labels: np.ndarray) -> np.ndarray:
        """Each label's colour as 0xRRGGBB."""
        return self._colours.take(labels)

    def macs(self, points: np.ndarray) -> int:
        """The multiply-accumulates that the network's layers spend on this scan."""
        return count_macs(self.model.architecture, prepare(points, self.preprocessing))

    def warm_up(self) -> None:
        """Compile or load every kernel now, rather than during the first scan."""
        self.segment(np.random.default_rng(0).normal(0, (8, 8, 0.1, 1), (2000, 4)) - (0, 0, 1.7, 0))

    def _run(self, points: np.ndarray) -> tuple[Sample, np.ndarray]:
        sample = prepare(points, self.preprocessing)
        if len(sample.kept) == 0:
            return sample, np.empty((0, len(self.raw_ids)), np.float32)
        return sample, self._network(sample)


def _automatic_device(precision: str, backend: str) -> str:
    # Importing torch takes a second and 200 MB, so it waits until a GPU is likely to be of use.
    may_have_gpu = any(map(Path.exists, GPU_DRIVER_NODES)) and find_spec("torch") and find_spec("triton")
    if not may_have_gpu or backend != "native" or precision not in ("auto", "fp32"):
        return "cpu"
    from spvnas_pipeline.sparse.backends import passes_self_test

    return "cuda" if passes_self_test("cuda") else "cpu"
