import pytest
import torch
from torch.testing import assert_close

from spvnas_pipeline.sparse.core.interface import Norm
from spvnas_pipeline.sparse.core.reference import ReferenceEngine
from spvnas_pipeline.sparse.cpu.engine import CpuEngine


@pytest.mark.parametrize("momentum", [None, 0.1], ids=["running statistics", "batch statistics"])
@pytest.mark.parametrize(("relu", "has_residual"), [(True, True), (True, False), (False, False)])
def test_batch_normalisation_equals_pytorch(momentum, relu, has_residual):
    def run(engine):
        torch.manual_seed(0)
        x, residual, upstream = torch.randn(3, 1300, 21)
        x = x + 50  # A large mean would expose a variance taken as a difference of squares.
        weight, bias, mean, variance = torch.rand(4, 21) + torch.tensor([[0.5], [-0.5], [49.5], [0.5]])
        mean, variance = mean.clone(), variance.clone()
        inputs = [tensor.clone().requires_grad_() for tensor in (x, weight, bias, residual)]
        norm = Norm(*inputs[1:3], mean, variance, momentum)
        result = engine.normalise(inputs[0], norm, relu, inputs[3] if has_residual else None)
        return result, mean, variance, *torch.autograd.grad(result, inputs[: 3 + has_residual], upstream)

    assert_close(run(CpuEngine()), run(ReferenceEngine()), atol=1e-3, rtol=1e-4)
