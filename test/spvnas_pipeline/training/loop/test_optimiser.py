import pytest
import torch

from spvnas_pipeline.training.loop.optimiser import orthogonalise


@pytest.mark.parametrize("shape", [(200, 16), (16, 40)])
def test_orthogonalising_keeps_directions_and_evens_out_their_sizes(shape):
    u, _, v = torch.linalg.svd(torch.randn(shape, generator=torch.Generator().manual_seed(0)), False)
    core = u.T @ orthogonalise(u * torch.logspace(0, -2, 16) @ v) @ v.T
    torch.testing.assert_close(core, core.diag().diag(), atol=1e-3, rtol=0)
    assert ((core.diag() > 0.6) & (core.diag() < 1.25)).all()
