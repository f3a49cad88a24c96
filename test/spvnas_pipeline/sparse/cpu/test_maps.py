import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from spvnas_pipeline.sparse.core.grid import MAX_BATCH, MAX_COORDINATE, pack, stride_mask, unpack
from spvnas_pipeline.sparse.core.reference import ReferenceEngine
from spvnas_pipeline.sparse.core.voxels import Points
from spvnas_pipeline.sparse.cpu.grids import unique_keys
from spvnas_pipeline.sparse.cpu.host.runtime import Threads
from spvnas_pipeline.sparse.cpu.mapper import CpuMapper
from spvnas_pipeline.sparse.cpu.maps import ROW_MASK


@st.composite
def clouds(draw):
    """From a point to several blocks, dense or scattered, anywhere up to the edge of the grid."""
    random = np.random.default_rng(draw(st.integers(0, 99)))
    count, spread = draw(st.sampled_from([1, 2, 9, 505, 3000])), draw(st.sampled_from([1, 4, 30]))
    centre = draw(st.sampled_from([0, MAX_COORDINATE, -MAX_COORDINATE]))
    positions = np.clip(random.normal(centre, spread, (count, 3)), -MAX_COORDINATE, MAX_COORDINATE)
    return positions.astype(np.float32), random.choice([0, 1, MAX_BATCH], count).astype(np.int32)


def as_table(pairs):
    table = np.full((pairs.targets, pairs.spans.shape[1]), -1)
    for block, offset in np.ndindex(pairs.spans.shape[:2]):
        entries = pairs.rows[slice(*pairs.spans[block, offset])]
        table[entries >> 32, offset] = entries & ROW_MASK
    assert (table >= 0).sum() == pairs.total
    return table


@given(clouds(), st.sampled_from([1, 2, 16]))
def test_distinct_keys_equal_numpy_unique(cloud, stride):
    cells = np.floor(cloud[0]).astype(np.int64).T
    keys = pack(cloud[1].astype(np.int64), *cells)
    np.testing.assert_array_equal(unpack(keys), [cloud[1], *cells])
    for ours, expected in zip(
        unique_keys(keys, stride), np.unique(keys & stride_mask(stride), True, True), strict=True
    ):
        np.testing.assert_array_equal(ours, expected)


@given(
    clouds(), st.sampled_from([(1, 1, 3), (2, 2, 3), (1, 2, 2), (2, 1, 2), (1, 4, 3), (4, 2, 3), (1, 1, 4)])
)
def test_neighbour_maps_equal_the_reference(cloud, strides_and_size):
    ours = Points(CpuMapper(Threads(3)), *cloud).kernel_map(*strides_and_size)
    expected = Points(ReferenceEngine(), *map(torch.from_numpy, cloud)).kernel_map(*strides_and_size)
    table = as_table(ours.pairs)
    np.testing.assert_array_equal(table, expected.rows)
    transposed = as_table(ours.transposed_pairs)
    targets, offsets = np.nonzero(table >= 0)
    np.testing.assert_array_equal(transposed[table[targets, offsets], offsets], targets)
    assert ours.transposed_pairs.total == ours.pairs.total
