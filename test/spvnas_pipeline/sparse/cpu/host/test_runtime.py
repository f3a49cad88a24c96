import multiprocessing

import numpy as np
import pytest

from spvnas_pipeline import Segmenter
from spvnas_pipeline.sparse.cpu.host.runtime import empty


def test_memory_is_reused_only_after_its_last_view_is_gone():
    view = empty((1000, 77), np.float32)[5:, 3]
    address = view.base.ctypes.data
    other = empty((1000, 77), np.float32)
    assert not np.shares_memory(view, other)
    del view
    assert empty((999, 77), np.float32).ctypes.data == address


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_use_threads(odd_model, street):
    segmenter, points = Segmenter(odd_model, "fp32", threads=2), street()[0]
    expected = segmenter.predict(points)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: np.testing.assert_array_equal(segmenter.predict(points), expected), daemon=True
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0
