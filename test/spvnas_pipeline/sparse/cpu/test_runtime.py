import multiprocessing
import os
import subprocess
import sys

import numpy as np
import pytest

from spvnas_pipeline import Segmenter
from spvnas_pipeline.sparse.cpu.runtime import empty

KERNEL_MODULE = """
from spvnas_pipeline.sparse.cpu.runtime import kernel

@kernel
def twice(x):
    return 2 * x

print(twice(21), sum(twice.stats.cache_hits.values()))
"""


def test_memory_is_reused_only_after_its_last_view_is_gone():
    view = empty((1000, 77), np.float32)[5:, 3]
    address = view.base.ctypes.data
    other = empty((1000, 77), np.float32)
    assert not np.shares_memory(view, other)
    del view
    assert empty((999, 77), np.float32).ctypes.data == address


@pytest.mark.skipif(sys.platform != "linux", reason="sets the user's cache through XDG_CACHE_HOME")
@pytest.mark.parametrize(("user_cache", "hits"), [("cache", "1"), ("__pycache__", "0")])
def test_kernels_run_and_are_cached_where_their_folder_cannot_be_written(tmp_path, user_cache, hits):
    (tmp_path / "module.py").write_text(KERNEL_MODULE)
    (tmp_path / "__pycache__").touch()  # A file in the way stops even root, unlike permissions.
    environment = {**os.environ, "XDG_CACHE_HOME": str(tmp_path / user_cache), "NUMBA_CACHE_DIR": ""}
    command = [sys.executable, tmp_path / "module.py"]
    outputs = [subprocess.check_output(command, env=environment, text=True).split() for _ in range(2)]
    assert outputs == [["42", "0"], ["42", hits]]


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
