"""What a candidate costs, and how well it labels."""

import time
from collections.abc import Sequence
from timeit import repeat
from typing import NamedTuple

import numpy as np
import torch

from spvnas_pipeline.models.inputs.preprocessing import Sample
from spvnas_pipeline.models.model_file import Model
from spvnas_pipeline.segmenter import Segmenter
from spvnas_pipeline.training.class_map import ClassMap
from spvnas_pipeline.training.loop.trainer import recalibrated
from spvnas_pipeline.training.scoring.evaluation import score

TIMED_RUNS = 4
"""The fastest counts. The first also warms the caches."""


def latency_ms(model: Model, points: np.ndarray, threads: int, device: str) -> float:
    """Points in, labels out, in the precision that users get by default."""
    segmenter = Segmenter(model, device=device, threads=threads)
    # One thread's CPU time is its latency on an idle machine, and other load does not add to it.
    clock = time.thread_time if threads == 1 and segmenter.device == "cpu" else time.perf_counter
    return 1e3 * min(repeat(lambda: segmenter.predict(points), timer=clock, repeat=TIMED_RUNS, number=1))


class Trial(NamedTuple):
    """All that scoring one candidate needs, so that a worker reads no file."""

    model: Model
    calibration: Sequence[Sample]
    scans: Sequence[tuple[np.ndarray, np.ndarray]]
    class_map: ClassMap
    device: str


def trial_miou(trial: Trial) -> float:
    """The mean IoU of the classes present, after batch-norm recalibration."""
    model = recalibrated(trial.model, trial.calibration, trial.device)
    segmenter = Segmenter(model, "fp32", trial.device, threads=torch.get_num_threads())
    return score(segmenter, trial.scans, trial.class_map).means()["classes present"]
