"""`spvnas train`: from a folder of labelled scans to a model file."""

import logging
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from perception_io.console import progress
from perception_io.html.chart import Chart
from perception_io.html.page import Page
from perception_io.outputs import replacing
from perception_io.settings.parameters import dump_settings
from spvnas_pipeline.models.model_file import save_model
from spvnas_pipeline.segmenter import Segmenter
from spvnas_pipeline.training.class_map import read_class_map
from spvnas_pipeline.training.data.dataset import evenly_spaced, training_scans, validation_scans
from spvnas_pipeline.training.data.scenes import Scenes
from spvnas_pipeline.training.loop.checkpoints import Checkpoint, identity_of
from spvnas_pipeline.training.loop.processes import process_group
from spvnas_pipeline.training.loop.trainer import Trainer
from spvnas_pipeline.training.scoring.evaluation import score
from spvnas_pipeline.training.settings import NetworkSettings, Recipe

log = logging.getLogger(__name__)
CURVE_SCANS, CURVE_SCENES = 32, 8
"""The validation curve only shows progress, so it takes few scans and rough batch-norm statistics."""


def train(root: Path, recipe: Recipe, out: Path) -> None:
    """Train, or go on from the checkpoint in `out`. Validation scores decide nothing."""
    class_map = read_class_map(recipe.data.classes)
    scans = training_scans(root, recipe.data)
    validation = evenly_spaced(validation_scans(root, recipe.data), CURVE_SCANS)
    identity = identity_of(recipe, ("machine.", "supernet.", "search.", "training.steps"), class_map, scans)
    scenes = Scenes(scans, class_map, recipe)

    with process_group(recipe.machine) as processes:
        trainer = Trainer(scenes, recipe.network, processes)

        def validate() -> float:
            segmenter = Segmenter(trainer.export(recipe.network, CURVE_SCENES), "fp32", processes.device.type)
            confusion = score(segmenter, (scan.read(class_map) for scan in validation), class_map)
            return confusion.means()["classes present"]

        configs = [recipe.network] * recipe.training.steps
        fit(trainer, configs, Checkpoint(out / "checkpoint.pt", identity), validate if validation else None)
        if processes.is_main:
            save_model(trainer.export(recipe.network), out / "model.safetensors", half=True)
            log.info("wrote %s", out / "model.safetensors")


def fit(
    trainer: Trainer,
    configs: list[NetworkSettings],
    checkpoint: Checkpoint,
    validate: Callable[[], float] | None = None,
) -> None:
    """Run `trainer` to its last step, with progress, checkpoints and curves."""
    recipe, is_main = trainer.scenes.recipe, trainer.processes.is_main
    curve: dict[int, float] = {}
    if saved := trainer.processes.broadcast(checkpoint.load() if is_main else None):
        trainer.load_state_dict(saved)
        curve = saved["curve"]
    if is_main:
        log.info("%d scans, from step %d of %d", len(trainer.scenes.scans), trainer.step, len(configs))
    steps = trainer.run(configs)
    since_step, since_s = trainer.step, time.monotonic()
    for step in progress(steps, "Training", len(configs) - trainer.step) if is_main else steps:
        last = step == len(configs)
        if is_main and validate and (last or step % recipe.machine.validation_steps == 0):
            curve[step] = validate()
            log.info("step %d: validation mIoU %.1f", step, curve[step])
        if is_main and (last or step % recipe.machine.checkpoint_steps == 0):
            checkpoint.save(trainer.state_dict() | {"curve": curve})
            _write_curves(trainer.losses, curve, recipe, checkpoint.path.parent)
            pace_s = (time.monotonic() - since_s) / (step - since_step)
            log.info("step %d: loss %.3f, %.2f s a step", step, np.mean(trainer.losses[since_step:]), pace_s)
            since_step, since_s = step, time.monotonic()


def _write_curves(losses: list[float], curve: dict[int, float], recipe: Recipe, out: Path) -> None:
    page = Page("Training", f"Step {len(losses)} of {recipe.training.steps}.")
    loss_chart = Chart("step", "loss", x_range=(0, recipe.training.steps))
    runs = np.array_split(np.column_stack([np.arange(len(losses)) + 1, losses]), min(len(losses), 200))
    loss_chart.line(*np.transpose([run.mean(axis=0) for run in runs]))
    page.chart(loss_chart)
    if curve:
        score_chart = Chart("step", "validation mIoU of the classes present", x_range=loss_chart.x_range)
        score_chart.line(list(curve), list(curve.values()))
        page.chart(score_chart)
    rows = (f"{step},{loss:.5f},{curve.get(step, '')}\n" for step, loss in enumerate(losses, 1))
    with replacing(out) as folder:
        folder.mkdir()
        page.write(folder / "curves.html")
        (folder / "curves.csv").write_text("step,loss,validation_miou\n" + "".join(rows))
        (folder / "recipe.yaml").write_text(dump_settings(recipe), "utf-8")
