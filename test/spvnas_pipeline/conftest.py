import shutil
import subprocess

import numpy as np
import pytest

from perception_io.settings.parameters import load_settings
from spvnas_pipeline.training.settings import Recipe

TINY_RECIPE = """
augmentation: {pastes: 1, wedges: 2}
network: {voxel_m: 0.5, widths: [8, 8, 8, 8, 8, 8, 8, 8, 8]}
supernet:
  voxels_m: [0.5, 0.8]
  narrowest: [8, 8, 8, 8, 8, 8, 8, 8, 8]
  widest: [8, 16, 16, 16, 16, 16, 16, 16, 16]
search: {population: 3, generations: 2, calibration_scenes: 1, scans: 1}
training: {steps: 6}
machine: {device: cpu, checkpoint_steps: 2, workers: 1}
"""


@pytest.fixture(scope="session")
def street():
    """Makes a labelled cloud, seen from 1.73 m up: a road between two walls, with a car on it."""

    def make(seed=0, count=3000):
        rng = np.random.default_rng(seed)
        boxes = (  # raw id, share of the points, least and greatest x, y, z, intensity
            (40, 0.5, (-16, -7, 0, 0.1), (16, 7, 0.02, 0.3)),
            (50, 0.2, (-16, 7, 0, 0.3), (16, 7.05, 3, 0.5)),
            (50, 0.2, (-16, -7.05, 0, 0.3), (16, -7, 3, 0.5)),
            (10, 0.07, (4 + seed % 5, 2, 0.4, 0), (8 + seed % 5, 3.8, 1.4, 0.1)),
            (0, 0.03, (-16, -7, 3, 0), (16, 7, 4, 1)),
        )
        parts = [rng.uniform(least, most, (round(share * count), 4)) for _, share, least, most in boxes]
        labels = np.repeat([box[0] for box in boxes], [len(part) for part in parts])
        return (np.concatenate(parts) - (0, 0, 1.73, 0)).astype(np.float32), labels.astype(np.uint32)

    return make


@pytest.fixture
def streets(tmp_path, street):
    """Generated scans in the SemanticKITTI layout, with instance numbers in the labels' upper half."""
    root = tmp_path / "streets"
    for seed, sequence in enumerate(("00", "01", "02", "08")):
        points, labels = street(seed)
        for name, array in (("velodyne/000000.bin", points), ("labels/000000.label", labels | 7 << 16)):
            path = root / "sequences" / sequence / name
            path.parent.mkdir(parents=True)
            array.tofile(path)
    return root


@pytest.fixture
def tiny_params(tmp_path):
    path = tmp_path / "tiny.yaml"
    path.write_text(TINY_RECIPE)
    return path


@pytest.fixture
def tiny(tiny_params):
    """Makes a recipe that trains in a moment, with any overrides."""
    return lambda *overrides: load_settings(Recipe, [tiny_params], overrides)


@pytest.fixture(scope="session")
def loopback_only():
    """A command prefix that hides the network, since torchrun and Ray listen on every interface."""
    prefix = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    if not shutil.which("unshare") or subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("needs a private network namespace (unshare -rn, ip)")
    return prefix


@pytest.fixture(scope="session")
def odd_model():
    """Random weights in an SPVNAS whose widths fill no vector, with voxels of 40 cm around points of 20."""
    from spvnas_pipeline.bench.inputs import random_model
    from spvnas_pipeline.models.architecture import Architecture, Stage
    from spvnas_pipeline.models.inputs.preprocessing import Preprocessing

    def stages(*widths):
        return tuple(Stage(transition=w - 3, middles=(w + 5, 7)[: 1 + w % 2], width=w) for w in widths)

    architecture = Architecture(
        stem=(9, 12), encoder=stages(17, 20, 35, 82), decoder=stages(50, 33, 24, 21), always_project=True
    )
    return random_model(architecture, Preprocessing(voxel_size_m=0.2, rescale=(1, 2)))
