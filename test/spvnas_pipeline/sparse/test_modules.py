import re
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from spvnas_pipeline.sparse.functional import convolve, voxelize
from spvnas_pipeline.sparse.modules import SPVConv


@pytest.fixture(scope="module")
def golden(data):
    return {name: torch.tensor(array) for name, array in np.load(data / "golden/minkowski.npz").items()}


def from_minkowski(kernel):
    size = round(len(kernel) ** (1 / 3))
    return kernel.unflatten(0, (size, size, size)).transpose(0, 2)


def test_convolutions_match_minkowski_engine(golden):
    def check(name, x):
        order = np.lexsort(golden[f"{name}_coords"].numpy().T[::-1])
        assert x.coordinates.tolist() == golden[f"{name}_coords"][order].tolist()
        assert_close(x.features, golden[f"{name}_feats"][order], atol=1e-4, rtol=0)
        return x

    def step(name, x, *options):
        return check(name, convolve(x, from_minkowski(golden[f"{name}_kernel"]), *options))

    points = golden["points"]
    fine = step("k3s1", check("sparse", voxelize(points[:, :3], points, golden["voxel_size"].item())[0]))
    coarse = step("k2s2", fine, 2)
    step("k3s2", fine, 2)
    step("k2s2t", coarse, 2, True, fine)
    step("k3s1_coarse", coarse)


def test_spvconv_matches_minkowski_engine(golden):
    block, points = SPVConv(4, 8, golden["voxel_size"].item(), normalise=False), golden["points"]
    mlp = {
        re.sub(r"spvconv.mlp.|linear.|bn.", "", key): value for key, value in golden.items() if ".mlp." in key
    }
    block.point_branch.load_state_dict(mlp)
    block.voxel_branch.kernel.data = from_minkowski(golden["spvconv.sparse_conv.kernel"])
    assert_close(block.eval()(points[:, :3], points), golden["spvconv_out"], atol=1e-4, rtol=0)
    assert_close(block.train()(points[:, :3], points), golden["spvconv_out_train"], atol=1e-4, rtol=0)


def test_a_batch_equals_its_clouds_one_by_one():
    torch.manual_seed(0)
    block, clouds = SPVConv(4, 10, 0.3, reduce="max").eval(), torch.randn(3, 700, 4)
    points = clouds.flatten(0, 1)
    together = block(points[:, :3], points, torch.arange(3).repeat_interleave(700))
    assert_close(together, torch.cat([block(cloud[:, :3], cloud) for cloud in clouds]))


def test_the_documented_example_runs():
    page = (Path(__file__).parents[3] / "docs/sparse.md").read_text()
    names = {}
    exec(page.split("```python\n")[1].split("```")[0], names)
    assert names["per_point"].shape == (20_000, 16)
    assert all(parameter.grad.any() for parameter in names["layers"].parameters())
