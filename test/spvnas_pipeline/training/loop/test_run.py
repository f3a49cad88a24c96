import errno
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch

from perception_io.errors import InputError
from spvnas_pipeline import Segmenter
from spvnas_pipeline.models.loading import load_model
from spvnas_pipeline.training.loop import run
from spvnas_pipeline.training.loop.checkpoints import Checkpoint

SPVNAS = Path(sys.executable).with_name("spvnas")
ONE_THREAD = os.environ | {"OMP_NUM_THREADS": "1"}


@pytest.fixture(autouse=True)
def one_thread():
    """Sums are split by thread, so runs are equal to the bit only at equal thread counts."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


def assert_same_model(*folders):
    first, second = (load_model(folder / "model.safetensors").weights for folder in folders)
    np.testing.assert_equal(first, second)


def test_it_learns_any_class_map(streets, street, tiny, tmp_path):
    (tmp_path / "map.yaml").write_text("classes: {floor: [40], other: [50, 10]}\nignore: [0]")
    recipe = tiny(
        f"data.classes={tmp_path / 'map.yaml'}",
        "training.steps=40",
        "training.rate=0.05",
        "machine.checkpoint_steps=40",
    )
    run.train(streets, recipe, tmp_path / "out")
    points, truth = street(9)
    labels = Segmenter(tmp_path / "out/model.safetensors").predict(points)
    assert np.mean(labels == np.where(truth == 40, 40, 50)) > 0.9
    step, _, miou = (tmp_path / "out/curves.csv").read_text().splitlines()[-1].split(",")
    assert step == "40" and float(miou) > 80


def test_a_killed_run_resumes_to_the_same_weights(streets, tiny, tiny_params, tmp_path):
    killed, steps = tmp_path / "killed", "training.steps=24"
    command = [SPVNAS, "train", streets, "--params", tiny_params, "--set", steps, "--out", killed]
    with subprocess.Popen(command, env=ONE_THREAD) as process:
        while not (killed / "checkpoint.pt").exists() and process.poll() is None:
            time.sleep(0.005)
        process.kill()
    assert (killed / "checkpoint.pt").exists() and not (killed / "model.safetensors").exists()
    run.train(streets, tiny(steps, "machine.checkpoint_steps=24"), killed)
    run.train(streets, tiny(steps, "machine.checkpoint_steps=24"), tmp_path / "whole")
    assert_same_model(killed, tmp_path / "whole")


def test_two_torchrun_processes_agree_with_one(streets, tiny, tiny_params, tmp_path, loopback_only):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--no-python"]
    options = ["--params", tiny_params, "--set", "training.batch=2", "--out", tmp_path / "two"]
    command = [*loopback_only, *torchrun, "--master-addr=127.0.0.1", SPVNAS, "train", streets, *options]
    subprocess.run(command, env=ONE_THREAD | {"GLOO_SOCKET_IFNAME": "lo"}, check=True, timeout=300)
    run.train(streets, tiny("training.batch=2"), tmp_path / "one")
    assert_same_model(tmp_path / "two", tmp_path / "one")


def test_validation_scans_do_not_reach_the_weights(streets, street, tiny, tmp_path):
    run.train(streets, tiny("machine.validation_steps=3"), tmp_path / "first")
    street(9)[0].tofile(streets / "sequences/08/velodyne/000000.bin")
    run.train(streets, tiny(), tmp_path / "second")
    assert_same_model(tmp_path / "first", tmp_path / "second")


def test_another_runs_folder_is_left_alone(streets, tiny, tmp_path):
    run.train(streets, tiny(), tmp_path / "out")
    before = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    for override, cause in (
        ("training.rate=0.1", "training.rate was 0.006"),
        ("training.steps=9", "first half"),
    ):
        with pytest.raises(InputError, match=cause):
            run.train(streets, tiny(override), tmp_path / "out")
    assert before == {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}


def test_a_full_disk_leaves_the_last_checkpoint(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    checkpoint = Checkpoint(tmp_path / "checkpoint.pt", {})
    checkpoint.save({"step": 1})
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        checkpoint.save({"step": 2})
    assert checkpoint.load() == {"step": 1} and list(tmp_path.iterdir()) == [checkpoint.path]


@pytest.mark.parametrize("kept", [0, 10, 500])
def test_a_cut_off_checkpoint_is_an_error(tmp_path, kept):
    checkpoint = Checkpoint(tmp_path / "checkpoint.pt", {})
    checkpoint.save({"weights": torch.zeros(1000)})
    checkpoint.path.write_bytes(checkpoint.path.read_bytes()[:kept])
    with pytest.raises(InputError, match="not a checkpoint"):
        checkpoint.load()
