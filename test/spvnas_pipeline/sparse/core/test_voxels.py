import gc
import weakref
from collections import Counter

import pytest
import torch

from spvnas_pipeline.models.execution.network import Network
from spvnas_pipeline.models.inputs.preprocessing import prepare
from spvnas_pipeline.sparse.cpu.mapper import CpuMapper
from spvnas_pipeline.sparse.functional import convolve, voxelize


@pytest.fixture
def built(monkeypatch):
    """How often each kernel map was built, by source stride, target stride and size."""
    counts, build = Counter(), CpuMapper.kernel_map

    def counted(mapper, source, target, size, transposed):
        counts[source.stride, target.stride, size] += 1
        return build(mapper, source, target, size, transposed)

    monkeypatch.setattr(CpuMapper, "kernel_map", counted)
    return counts


def cloud():
    return voxelize(torch.randn(300, 3), torch.randn(300, 2), 0.3)[0]


def test_tensors_on_the_same_voxels_share_their_maps(built):
    x, kernel = cloud(), torch.randn(3, 3, 3, 2, 2)
    for _ in range(2):
        x = convolve(convolve(convolve(x, kernel), kernel, 2), kernel, 2, transposed=True, onto=x)
    assert built == {(1, 1, 3): 1, (1, 2, 3): 1, (2, 1, 3): 1}


def test_a_network_builds_each_map_once(built, odd_model, street):
    Network(odd_model.architecture)([prepare(street()[0], odd_model.preprocessing)])
    assert set(built.values()) == {1}
    assert {source for source, _, size in built if size == 3} == {1, 2, 4, 8, 16}


def test_maps_are_freed_without_the_garbage_collector(request):
    gc.disable()
    request.addfinalizer(gc.enable)
    x, kernel = cloud(), torch.randn(3, 3, 3, 2, 2)
    coarse = convolve(convolve(x, kernel), kernel, 2)
    convolve(coarse, kernel, 2, transposed=True, onto=x)
    references = [weakref.ref(tensor.layout.voxels) for tensor in (x, coarse)]
    del x, coarse
    assert [reference() for reference in references] == [None, None]
