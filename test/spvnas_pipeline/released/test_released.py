"""Files that version 0.1.0 wrote still load, and give what they gave then."""

import csv
import lzma
from pathlib import Path

import numpy as np
import pytest

from perception_io.settings.parameters import flatten, load_settings, read_yaml
from spvnas_pipeline import Segmenter
from spvnas_pipeline.models.loading import load_model
from spvnas_pipeline.search import run as searching
from spvnas_pipeline.training.loop.run import train
from spvnas_pipeline.training.loop.trainer import Trainer
from spvnas_pipeline.training.settings import Recipe

RELEASE = Path(__file__).with_name("0.1.0")


@pytest.fixture
def recipe():
    return load_settings(Recipe, [RELEASE / "recipe.yaml"])


@pytest.fixture
def steps_taken(monkeypatch):
    steps, learn = [], Trainer.learn

    def recorded(trainer, *arguments):
        learn(trainer, *arguments)
        steps.append(trainer.step)

    monkeypatch.setattr(Trainer, "learn", recorded)
    return steps


def restore(name, folder):
    folder.mkdir(parents=True)
    (folder / "checkpoint.pt").write_bytes(lzma.decompress((RELEASE / f"{name}.pt.xz").read_bytes()))


def table(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def miou_by_candidate(folder):
    rows = table(folder / "candidates.csv")
    return {tuple(row[name] for name in row if name != "mIoU"): float(row["mIoU"]) for row in rows}


def test_the_model_gives_the_same_labels(street):
    expected = np.fromfile(RELEASE / "street.label", "<u4")
    assert set(expected) == {10, 40, 50}
    labels = Segmenter(RELEASE / "model.safetensors", "fp32").predict(street(9)[0])
    np.testing.assert_array_equal(labels, expected)


def test_the_recipe_keeps_every_setting(recipe):
    groups = read_yaml(RELEASE / "recipe.yaml")["/**"]["ros__parameters"]
    saved = {f"{group}.{name}": value for group in groups for name, value in groups[group].items()}
    loaded = {name: list(value) if isinstance(value, tuple) else value for name, value, _ in flatten(recipe)}
    assert len(saved) == 42 and saved.items() <= loaded.items()


def test_training_resumes_from_the_saved_step_to_the_same_model(streets, recipe, tmp_path, steps_taken):
    out = tmp_path / "out"
    restore("training", out)
    train(streets, recipe, out)
    assert steps_taken == [39, 40]
    losses = ([float(row["loss"]) for row in table(folder / "curves.csv")] for folder in (out, RELEASE))
    np.testing.assert_allclose(*losses, atol=1e-3)
    weights, expected = load_model(out).weights, load_model(RELEASE).weights
    for name in expected:  # Other processors and thread counts round sums differently.
        np.testing.assert_allclose(weights[name], expected[name], rtol=1e-2, atol=1e-3, err_msg=name)


def test_a_search_resumes_with_its_supernet_and_scores(streets, recipe, tmp_path, steps_taken, monkeypatch):
    out, scored, trial_miou = tmp_path / "out", [], searching.trial_miou
    restore("supernet", out / "supernet")
    restore("search", out / "evolution-0.06GMAC")
    monkeypatch.setattr(searching, "trial_miou", lambda trial: scored.append(trial) or trial_miou(trial))
    folder = searching.search(streets, recipe, out)
    assert steps_taken == [] and len(scored) == 2
    assert miou_by_candidate(folder) == pytest.approx(miou_by_candidate(RELEASE), abs=0.5)
