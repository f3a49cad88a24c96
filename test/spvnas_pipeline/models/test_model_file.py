import json

import numpy as np
import pytest
from safetensors.numpy import save_file

from perception_io.errors import InputError
from spvnas_pipeline.models.loading import load_model
from spvnas_pipeline.models.model_file import read_tensors, save_model


@pytest.fixture
def saved(odd_model, tmp_path):
    save_model(odd_model, tmp_path / "model.safetensors")
    return tmp_path / "model.safetensors"


@pytest.mark.parametrize(("half", "tolerance"), [(False, 0), (True, 1e-3)])
def test_a_saved_model_loads_as_it_was(odd_model, tmp_path, half, tolerance):
    save_model(odd_model, tmp_path / "model.safetensors", half)
    loaded = load_model(tmp_path)
    assert vars(loaded) | {"weights": None} == vars(odd_model) | {"weights": None}
    for name, weight in odd_model.weights.items():
        np.testing.assert_allclose(loaded.weights[name], weight, rtol=0, atol=tolerance)


@pytest.mark.parametrize("kept", [0, 5, 300, -1])
def test_a_cut_file_is_named_as_such(saved, kept):
    saved.write_bytes(saved.read_bytes()[:kept])
    with pytest.raises(InputError, match=r"model\.safetensors: it is cut off"):
        load_model(saved)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda weights, header, about: header.update(format_version="2"), "format version is '2'"),
        (lambda weights, header, about: header.pop("format_version"), "neither one of our models"),
        (lambda weights, header, about: weights.pop("stem0.bias"), "stem0.bias is missing"),
        (lambda weights, header, about: weights.update(extra=np.ones(1)), "no place for the weight extra"),
        (lambda weights, header, about: weights["stem1.kernel"].fill(np.nan), "stem1.kernel holds NaN"),
        (lambda weights, header, about: about["classes"].pop(), "18 classes but its architecture has 19"),
        (lambda weights, header, about: about["architecture"].update(stem=[8, 12]), r"shape \(27, 4, 9\)"),
        (lambda weights, header, about: about["preprocessing"].update(voxel_size_m=0), "voxel_size_m"),
    ],
)
def test_a_damaged_model_gets_one_line_that_names_the_cause(saved, damage, cause):
    weights, header = read_tensors(saved)
    about = json.loads(header["description"])
    damage(weights, header, about)
    save_file(weights, saved, header | {"description": json.dumps(about)})
    with pytest.raises(InputError, match=cause) as refusal:
        load_model(saved)
    assert "\n" not in str(refusal.value)
