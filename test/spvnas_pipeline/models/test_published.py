import json
import re
from importlib.util import find_spec
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from perception_io.errors import InputError
from spvnas_pipeline import Segmenter
from spvnas_pipeline.models.architecture import spvcnn
from spvnas_pipeline.models.loading import load_model
from spvnas_pipeline.models.published import source_keys, upstream_architecture
from spvnas_pipeline.models.wiring import NORM_PARTS, layer_shapes, parameter_count

needs_minkowski = pytest.mark.skipif(
    not find_spec("MinkowskiEngine"), reason="run scripts/install_minkowski.sh"
)
CONFIG = {"num_classes": 19, "cr": 0.125, "pres": 0.05, "vres": 0.05}
PART, FUSED = ("conv", "norm"), ("encoder.block3", "decoder.block1", "decoder.block3")
HUB_FROM_UPSTREAM = (
    (r"^stem\.(\d)", lambda n: f"stem.{n // 3}.{PART[n % 3]}"),
    (r"^stage(\d)\.0\.net\.(\d)", lambda n, part: f"encoder.block{n - 1}.downsample.{PART[part]}"),
    (r"^stage(\d)\.(\d)", lambda n, j: f"encoder.block{n - 1}.blocks.{j - 1}"),
    (r"^up(\d)\.0\.net\.(\d)", lambda n, part: f"decoder.block{n - 1}.upsample.conv.{PART[part]}"),
    (r"^up(\d)\.1\.(\d)", lambda n, j: f"decoder.block{n - 1}.{('upsample.residual', 'blocks.0')[j]}"),
    (r"net\.(\d)", lambda n: f"{PART[n % 3]}{n // 3 + 1}"),
    (r"downsample\.(\d)", lambda part: f"{PART[part]}_skip"),
    (r"^point_transforms\.(\d)\.(\d)", lambda n, part: f"{FUSED[n]}.fusion.{('lin', 'norm')[part]}"),
    (r"^classifier\.0", lambda: "head"),
)


def hub_key(key):
    for pattern, rename in HUB_FROM_UPSTREAM:
        if found := re.search(pattern, key):
            key = key.replace(found[0], rename(*map(int, found.groups())))
    return re.sub(r"norm\w*", r"\g<0>.module", key)


@pytest.fixture
def state():
    """A state dict as upstream's SPVCNN has it."""
    torch.manual_seed(0)
    tensors = {}
    for name, shape in layer_shapes(spvcnn(CONFIG["cr"])).items():
        (convolution, norm), kernel = (
            source_keys("spvcnn", name),
            torch.randn(shape.tensors["kernel"]).squeeze(0),
        )
        if not shape.layer.source:
            tensors |= {
                f"{convolution}.weight": kernel.T.contiguous(),
                f"{convolution}.bias": kernel[0].clone(),
            }
        else:
            tensors[f"{convolution}.kernel"] = kernel
        if name != "classifier":
            tensors |= {f"{norm}.{part}": torch.rand(shape.layer.width) for part in NORM_PARTS}
    return tensors


@pytest.fixture
def folder(tmp_path, state):
    (tmp_path / "net.config").write_text(json.dumps(CONFIG | {"comment": "ignored"}))
    torch.save({"model": state, "epoch": 15}, tmp_path / "init")
    return tmp_path


@pytest.mark.parametrize("name", ["spvcnn", "minkunet", "spvnas"])
@pytest.mark.parametrize("backend", ["native", "reference", pytest.param("minkowski", marks=needs_minkowski)])
def test_logits_match_upstream(data, name, backend):
    golden = data / "golden" / name
    points = np.fromfile(golden / "points.bin", np.float32).reshape(-1, 4)
    logits = Segmenter(golden, "fp32", "cpu", backend).logits(points)
    np.testing.assert_allclose(logits, np.load(golden / "logits.npy"), atol=1e-4, rtol=0)


@pytest.mark.parametrize("name", ["spvcnn", "minkunet", "spvnas"])
def test_automatic_precision_keeps_upstreams_labels(data, name):
    segmenter = Segmenter(data / "golden" / name)
    labels = segmenter.predict(np.fromfile(data / "golden" / name / "points.bin", np.float32).reshape(-1, 4))
    assert (
        labels == segmenter.raw_ids[np.load(data / "golden" / name / "logits.npy").argmax(1)]
    ).mean() > 0.998


def test_the_largest_published_spvnas_has_its_published_size(data):
    config = json.loads((data / "golden/SPVNAS_65GMACs.net.config").read_text())
    assert round(parameter_count(upstream_architecture(config)) / 1e6, 1) == 10.8


def test_the_configuration_tells_minkunet_from_spvcnn(folder):
    assert load_model(folder).architecture == spvcnn(0.125)
    (folder / "net.config").write_text('{"num_classes": 19, "cr": 0.125}', encoding="utf-8-sig")
    assert load_model(folder / "init").architecture == spvcnn(0.125, point_branch=False)


@pytest.mark.parametrize(
    "name", ["torch-pointcloud/spvcnn-30gmacs.semantickitti.mit-han-lab", "hf://someone/model"]
)
def test_a_hub_model_loads_by_name_as_its_upstream_folder_does(folder, state, name, monkeypatch):
    save_file({hub_key(key): tensor for key, tensor in state.items()}, folder / "hub.safetensors")
    files = {(name.removeprefix("hf://"), "model.safetensors"): folder / "hub.safetensors"}
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *asked: files[asked])

    hub, upstream = load_model(name), load_model(folder)

    assert hub.architecture == upstream.architecture
    np.testing.assert_equal(hub.weights, upstream.weights)


def test_a_mistyped_path_is_not_sent_to_the_hub(monkeypatch):
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", None)
    with pytest.raises(InputError, match="no such file"):
        load_model("models/best")


@pytest.mark.parametrize("zipped", [True, False])
def test_a_checkpoint_never_runs_code(folder, state, zipped):
    class Payload:
        def __reduce__(self):
            return Path.touch, (folder / "ran",)

    torch.save({"model": state, "extra": Payload()}, folder / "init", _use_new_zipfile_serialization=zipped)
    with pytest.raises(InputError, match="could run code"):
        load_model(folder)
    assert not (folder / "ran").exists()


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize("kept", [0, 1000, -1000])
def test_a_cut_checkpoint_is_named_as_such(folder, state, zipped, kept):
    torch.save({"model": state}, folder / "init", _use_new_zipfile_serialization=zipped)
    (folder / "init").write_bytes((folder / "init").read_bytes()[:kept])
    with pytest.raises(InputError, match="init is cut off"):
        load_model(folder)


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        (json.dumps(CONFIG | {"cr": 0.25}), r"has shape \(4,\) but the architecture needs \(8,\)"),
        (json.dumps(CONFIG | {"cr": 0}), "net.config is invalid"),
        (json.dumps(CONFIG | {"cr": "wide"}), "describes no network"),
        ('{"num_classes": 19}', "lacks the field 'cr'"),
        ('{"num_classes": 1', "describes no network"),
    ],
)
def test_a_wrong_configuration_is_named(folder, config, cause):
    (folder / "net.config").write_text(config)
    with pytest.raises(InputError, match=cause):
        load_model(folder)
