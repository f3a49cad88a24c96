"""Checks the Triton engine on the device named by the first argument.

A script, because TRITON_INTERPRET has to be set before anything imports Triton.
"""

import sys
from unittest import mock

import torch

from spvnas_pipeline.sparse import backends as engines
from spvnas_pipeline.sparse.core.reference import ReferenceEngine
from spvnas_pipeline.sparse.core.voxels import Points
from spvnas_pipeline.sparse.gpu import engine as gpu


def values_and_gradients(engine, device, points, source, target, size, depths, width):
    torch.manual_seed(0)
    positions, batch = 2 * torch.randn(points, 3), torch.randint(2, (points,), dtype=torch.int32)
    cloud = Points(engine, positions.to(device), batch.to(device))
    voxels = len(cloud.voxels(source))
    features = [torch.randn(voxels, depth).to(device).requires_grad_() for depth in depths]
    kernel = torch.randn(size**3, sum(depths), width).to(device).requires_grad_()
    result = engine.convolve(features, kernel, cloud.kernel_map(source, target, size))
    return result, torch.autograd.grad(result, [*features, kernel], torch.randn(result.shape).to(device))


def main(device):
    gpu.ROWS_PER_PART = 60  # so that even a small cloud's kernel gradient is summed from parts
    for case in (
        (50, 1, 1, 3, [4], 19),
        (40, 1, 2, 2, [24, 13], 70),
        (90, 2, 1, 2, [16], 16),
        (1, 1, 1, 2, [1], 1),
    ):
        results = (values_and_gradients(e, device, *case) for e in (gpu.TritonEngine(), ReferenceEngine()))
        torch.testing.assert_close(*results, rtol=1e-4, atol=1e-4, msg=lambda text, c=case: f"{c}: {text}")

    if device == "cpu":
        gpu.TILE_ROWS = 512  # The interpreter takes as long for a large tile as for a small one.
    with mock.patch.object(engines, "engine_for", return_value=gpu.TritonEngine()):
        assert engines.passes_self_test(device)
        engines.passes_self_test.cache_clear()
        with mock.patch.object(gpu, "_convolve", lambda x, kernel, table: x.new_zeros(len(table.order), 20)):
            assert not engines.passes_self_test(device)


if __name__ == "__main__":
    main(sys.argv[1])
