import csv
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from perception_io.errors import InputError
from perception_io.settings.parameters import load_settings
from spvnas_pipeline import Segmenter
from spvnas_pipeline.models.inputs.preprocessing import prepare
from spvnas_pipeline.models.model_file import save_model
from spvnas_pipeline.search import run
from spvnas_pipeline.search.space import Space
from spvnas_pipeline.training.class_map import read_class_map
from spvnas_pipeline.training.data.dataset import training_scans
from spvnas_pipeline.training.data.scenes import Scenes
from spvnas_pipeline.training.loop.processes import Processes
from spvnas_pipeline.training.loop.trainer import Trainer, recalibrated
from spvnas_pipeline.training.networks import architecture_of
from spvnas_pipeline.training.settings import Recipe

KITTI = read_class_map("semantickitti")
LIMIT = "search.max_gmacs=0.06"


def candidates(folder):
    return list(csv.DictReader((folder / "candidates.csv").read_text().splitlines()))


def test_an_exported_subnet_equals_the_same_subnet_inside_the_supernet(streets, street, tiny, tmp_path):
    recipe = tiny("training.rate=0.5")
    space = Space(recipe.supernet)
    scenes = Scenes(training_scans(streets, recipe.data), KITTI, recipe)
    trainer = Trainer(scenes, space.decode(space.largest), Processes(torch.device("cpu")))
    list(trainer.run(space.schedule(6, seed=0)))
    config, points = space.decode(space.draw(np.random.default_rng(0))), street(9)[0]
    (calibration,) = scenes.samples(1, config)
    model = recalibrated(trainer.model(config), [calibration], "cpu")
    save_model(model, tmp_path / "subnet.safetensors")

    sample = prepare(points, model.preprocessing)
    with torch.no_grad():
        trainer.network.momentum = 1
        trainer.network([calibration], model.architecture)
        inside = trainer.network.eval()([sample], model.architecture)[sample.rows]
    assert model.architecture != trainer.network.architecture
    np.testing.assert_allclose(
        Segmenter(tmp_path / "subnet.safetensors", "fp32").logits(points), inside, atol=1e-3
    )


def test_it_exports_the_best_within_the_limit_and_never_opens_validation(streets, street, tiny, tmp_path):
    (streets / "sequences/08/velodyne/000000.bin").write_bytes(b"unreadable")
    folder = run.search(streets, tiny(LIMIT), tmp_path / "out")
    rows, segmenter = candidates(folder), Segmenter(folder / "model.safetensors")
    assert len(rows) == 6 and all(float(row["GMAC"]) <= 0.06 for row in rows)
    best = max(rows, key=lambda row: float(row["mIoU"]))
    assert segmenter.macs(street(2)[0]) / 1e9 == pytest.approx(float(best["GMAC"]))
    found = load_settings(Recipe, [folder / "recipe.yaml"])
    assert architecture_of(found.network, KITTI) == segmenter.model.architecture


def test_an_interrupted_search_resumes_to_the_same_candidates(streets, tiny, tmp_path, monkeypatch):
    whole, scored, trial_miou = run.search(streets, tiny(LIMIT), tmp_path / "whole"), [], run.trial_miou

    def fails_once(trial):
        scored.append(trial)
        if len(scored) == 5:
            raise KeyboardInterrupt
        return trial_miou(trial)

    monkeypatch.setattr(run, "trial_miou", fails_once)
    with pytest.raises(KeyboardInterrupt):
        run.search(streets, tiny(LIMIT), tmp_path / "cut")
    assert candidates(run.search(streets, tiny(LIMIT), tmp_path / "cut")) == candidates(whole)
    assert len(scored) == 7


def test_a_latency_limit_is_measured_and_a_hopeless_one_is_refused_at_once(streets, tiny, tmp_path):
    with pytest.raises(InputError, match=r"smallest network in the space takes \S+ ms"):
        run.search(streets, tiny("search.max_ms=0.001"), tmp_path / "out")
    assert not (tmp_path / "out").exists()
    folder = run.search(streets, tiny("search.max_ms=60000", "search.generations=1"), tmp_path / "out")
    assert len({row["ms"] for row in candidates(folder)}) == 3


def test_the_supernet_never_learns_from_the_scans_that_score_it(streets, tiny):
    train_scans, held_out = run.split(training_scans(streets, tiny().data), (), streets)
    assert ([scan.sequence for scan in train_scans], [scan.sequence for scan in held_out]) == (
        ["00", "01"],
        ["02"],
    )
    with pytest.raises(InputError, match="names '08'"):
        run.split(train_scans, ("08",), streets)


@pytest.mark.parametrize("workers", ["processes", "ray"])
def test_two_workers_agree_with_one_process(streets, tiny, tiny_params, tmp_path, workers, request):
    settings = [LIMIT, "search.generations=1", "search.population=4"]
    folder = run.search(streets, tiny(*settings), tmp_path / "out")
    alone = candidates(folder)
    folder.rename(tmp_path / "alone")
    if workers == "ray":
        pytest.importorskip("ray")
        script = [
            *request.getfixturevalue("loopback_only"),
            sys.executable,
            Path(__file__).with_name("on_ray.py"),
        ]
        options = [f"--params={tiny_params}", f"--out={tmp_path / 'out'}", *(f"--set={s}" for s in settings)]
        environment = os.environ | {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
        subprocess.run([*script, "search", streets, *options], env=environment, check=True, timeout=300)
    else:
        run.search(streets, tiny(*settings, "machine.workers=2"), tmp_path / "out")
    assert candidates(folder) == alone
