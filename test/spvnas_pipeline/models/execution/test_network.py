from importlib.util import find_spec

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from spvnas_pipeline.models.architecture import Architecture, Stage, spvcnn
from spvnas_pipeline.models.execution.fused import count_macs
from spvnas_pipeline.models.execution.network import Network
from spvnas_pipeline.models.inputs.preprocessing import Preprocessing, prepare
from spvnas_pipeline.models.wiring import layer_shapes, parameter_count

needs_minkowski = pytest.mark.skipif(
    not find_spec("MinkowskiEngine"), reason="run scripts/install_minkowski.sh"
)


def training_step(model, samples, backend="native"):
    """The logits, all gradients and all weights after a pass in training mode."""
    network = Network(model.architecture, backend)
    network.load_weights(model.weights)
    logits = network(samples)
    logits.logsumexp(1).mean().backward()
    return logits, torch.cat([weight.grad.flatten() for weight in network.parameters()]), network.weights()


@pytest.mark.parametrize("backend", ["reference", pytest.param("minkowski", marks=needs_minkowski)])
@pytest.mark.parametrize("rescale", [None, (1, 2)])
def test_a_training_step_on_a_batch_equals_other_back_ends(odd_model, street, backend, rescale):
    preprocessing = Preprocessing(voxel_size_m=0.2, rescale=rescale, origin="sensor")
    samples = [prepare(street(seed, 1000)[0], preprocessing) for seed in range(2)]
    logits, gradients, weights = training_step(odd_model, samples)
    expected_logits, expected_gradients, expected_weights = training_step(odd_model, samples, backend)
    assert_close((logits, weights), (expected_logits, expected_weights), atol=1e-3, rtol=1e-4)
    # Not element by element: rounding tips a few ReLUs either way.
    assert (gradients - expected_gradients).norm() < 0.01 * expected_gradients.norm()


def test_a_training_step_repeats_bit_for_bit_on_several_threads(odd_model, street, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    samples = [prepare(street(0, 9000)[0], odd_model.preprocessing)]
    assert_close(training_step(odd_model, samples), training_step(odd_model, samples), atol=0, rtol=0)


def test_an_exported_subnet_equals_the_subnet_inside(odd_model, street):
    supernet, stages = Network(odd_model.architecture), (Stage(transition=6, middles=(5,), width=11),) * 4
    supernet.load_weights(odd_model.weights)
    subnet = Architecture(stem=(9, 8), encoder=stages, decoder=stages, always_project=True)
    samples, alone = [prepare(street()[0], odd_model.preprocessing)], Network(subnet).eval()
    supernet(samples, subnet)
    alone.load_weights(supernet.weights(subnet))

    assert_close(alone(samples), supernet.eval()(samples, subnet))
    moved = supernet.weights()["stem1.running_mean"] != odd_model.weights["stem1.running_mean"]
    assert moved.tolist() == [True] * 8 + [False] * 4
    upsampled, kernel = (
        odd_model.architecture.decoder[3].transition,
        odd_model.weights["decoder3.block0.first.kernel"],
    )
    from_skip = alone.weights()["decoder3.block0.first.kernel"][:, 6:]
    np.testing.assert_array_equal(from_skip, kernel[:, upsampled : upsampled + 8, :5])
    with pytest.raises(ValueError, match="wider"):
        alone(samples, subnet.model_copy(update={"stem": (10, 8)}))


def test_spvcnn_has_its_published_size():
    assert [parameter_count(spvcnn(cr)) for cr in (0.5, 1)] == pytest.approx([5.5e6, 21.8e6], abs=6e4)


def test_a_lone_point_meets_one_offset_of_each_kernel():
    architecture, sample = spvcnn(0.25), prepare(np.ones((1, 4)), Preprocessing())
    expected = sum(sum(shape.inputs) * shape.layer.width for shape in layer_shapes(architecture).values())
    assert count_macs(architecture, sample) == expected
