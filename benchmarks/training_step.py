"""The time of one training step on our kernels and on MinkowskiEngine, with the same scenes.

    python benchmarks/training_step.py SEMANTICKITTI [KEY=VALUE...]

A step is the maps, the forward pass, the loss, the backward pass and the update. The settings
change the bundled model's recipe.
"""

import sys
import time
from pathlib import Path

import numpy as np
import torch

from perception_io.settings.parameters import load_settings
from spvnas_pipeline import bundled
from spvnas_pipeline.training.class_map import read_class_map
from spvnas_pipeline.training.data.dataset import evenly_spaced, training_scans
from spvnas_pipeline.training.data.scenes import Scenes
from spvnas_pipeline.training.loop.processes import Processes
from spvnas_pipeline.training.loop.trainer import Trainer
from spvnas_pipeline.training.settings import Recipe

STEPS = 5

if __name__ == "__main__":
    medians_ms = {}
    for backend in ("native", "minkowski"):
        overrides = [*sys.argv[2:], f"machine.backend={backend}"]
        recipe = load_settings(Recipe, [Path(bundled.__file__).with_name("recipe.yaml")], overrides)
        scans = evenly_spaced(training_scans(Path(sys.argv[1]), recipe.data), 8)
        scenes = Scenes(scans, read_class_map(recipe.data.classes), recipe)
        trainer, times_ms = Trainer(scenes, recipe.network, Processes(torch.device("cpu"))), []
        for number in range(STEPS + 1):
            scene, start_s = scenes.scene(number, recipe.network), time.perf_counter()
            trainer.learn([scene], recipe.network)
            times_ms.append(1e3 * (time.perf_counter() - start_s))
        medians_ms[backend] = np.median(times_ms[1:])  # The first step loads the kernels.
        print(f"{backend:10} {medians_ms[backend]:6.0f} ms a step, last loss {trainer.losses[-1]:.4f}")
    print(f"{medians_ms['minkowski'] / medians_ms['native']:.1f}x on {torch.get_num_threads()} threads")
