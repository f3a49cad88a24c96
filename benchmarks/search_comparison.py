"""Evolution, random search and uniformly scaled SPVCNN, at equal latency and equal training.

    python benchmarks/search_comparison.py SEMANTICKITTI OUT [SEED...]

The limit is the baseline's latency. Each network is then trained afresh by the same recipe, and
scored on sequences that no training and no search has seen. An interrupted run resumes.
"""

import logging
import sys
from pathlib import Path

import numpy as np
import torch

from perception_io.settings.parameters import load_settings
from spvnas_pipeline import Segmenter
from spvnas_pipeline.models.loading import load_model
from spvnas_pipeline.search.measures import latency_ms
from spvnas_pipeline.search.run import search, split
from spvnas_pipeline.training.class_map import read_class_map
from spvnas_pipeline.training.data.dataset import evenly_spaced, training_scans, validation_scans
from spvnas_pipeline.training.loop.run import train
from spvnas_pipeline.training.scoring.evaluation import score
from spvnas_pipeline.training.settings import Recipe

RECIPE = Path(__file__).with_suffix(".yaml")
CLASSES = read_class_map("semantickitti")


def side_by_side_ms(models, points):
    rounds = [[latency_ms(model, points, 1, "cpu") for model in models] for _ in range(3)]
    return np.min(rounds, axis=0)


def compare(root, out, seed):
    """For each way of choosing a network: its mIoU, its latency and its shape."""
    recipe = load_settings(Recipe, [RECIPE], [f"training.seed={seed}"])

    def trained(name, recipe):
        if not (out / name / "model.safetensors").exists():
            train(root, recipe, out / name)
        return load_model(out / name / "model.safetensors")

    models, shapes = {"SPVCNN": trained("spvcnn", recipe)}, {"SPVCNN": recipe.network}
    held_out = split(training_scans(root, recipe.data), recipe.supernet.held_out, root)[1]
    clouds = sorted((scan.read(CLASSES)[0] for scan in evenly_spaced(held_out, recipe.search.scans)), key=len)
    if not (out / "limit_ms").exists():
        (out / "limit_ms").write_text(f"{side_by_side_ms(models.values(), clouds[len(clouds) // 2])[0]:.2f}")
    for method in ("evolution", "random"):
        limited = {"method": method, "max_ms": float((out / "limit_ms").read_text())}
        folder = search(
            root, recipe.model_copy(update={"search": recipe.search.model_copy(update=limited)}), out
        )
        found = load_settings(Recipe, [folder / "recipe.yaml"])
        models[method], models[f"{method}, shared weights"] = (
            trained(method, found),
            load_model(folder / "model.safetensors"),
        )
        shapes[method] = found.network

    scans = [scan.read(CLASSES) for scan in validation_scans(root, recipe.data)]
    times_ms = side_by_side_ms(models.values(), scans[0][0])
    results = {}
    for (name, model), time_ms in zip(models.items(), times_ms, strict=True):
        miou = score(Segmenter(model, threads=1), scans, CLASSES).means()["nine common classes"]
        results[name] = miou, time_ms
        print(f"seed {seed}  {name:26} mIoU {miou:.1f}  {time_ms:.1f} ms  {shapes.get(name, '')}", flush=True)
    return results


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s", level=logging.INFO)
    torch.set_num_threads(1)
    root, out = map(Path, sys.argv[1:3])
    runs = [compare(root, out / f"seed{seed}", seed) for seed in sys.argv[3:] or "012"]
    for name in runs[0]:
        miou, time_ms = np.transpose([run[name] for run in runs])
        spread = f"{miou.min():.1f} to {miou.max():.1f}"
        print(f"{name:26} mIoU {miou.mean():.1f} ({spread})  {time_ms.mean():.1f} ms")
