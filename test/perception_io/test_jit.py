import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="sets the cache through XDG_CACHE_HOME")

KERNEL = """
from perception_io.jit import kernel
from sample.relay import FACTOR

@kernel
def scaled(x):
    return FACTOR * x

print(scaled(21), sum(scaled.stats.cache_hits.values()))
"""


@pytest.fixture
def package(tmp_path):
    folder = tmp_path / "sample"
    folder.mkdir()
    (folder / "tuning.py").write_text("FACTOR = 2\n")
    (folder / "relay.py").write_text("from sample import tuning\n\nFACTOR = tuning.FACTOR\n")
    (folder / "scaling.py").write_text(KERNEL)
    return folder


def python(code, folder, **environment):
    environment = {**os.environ, "NUMBA_CACHE_DIR": "", **environment}
    command = [sys.executable, "-B", "-c", code]
    return subprocess.check_output(command, cwd=folder, env=environment, text=True).split()


def test_a_constant_that_changes_two_imports_away_is_compiled_in_again(package):
    assert [python("import sample.scaling", package.parent) for _ in range(2)] == [["42", "0"], ["42", "1"]]
    (package / "tuning.py").write_text("FACTOR = 3\n")
    assert python("import sample.scaling", package.parent) == ["63", "0"]


@pytest.mark.parametrize(("user_cache", "hits"), [("cache", "1"), ("__pycache__", "0")])
def test_kernels_run_and_are_cached_where_their_folder_cannot_be_written(package, user_cache, hits):
    (package / "__pycache__").touch()  # A file in the way stops even root, unlike permissions.
    cache = str(package / user_cache)
    outputs = [python("import sample.scaling", package.parent, XDG_CACHE_HOME=cache) for _ in range(2)]
    assert outputs == [["42", "0"], ["42", hits]]


def test_every_module_with_kernels_imports_when_no_cache_folder_is_writable(tmp_path):
    blocked = tmp_path / "file"
    blocked.touch()
    modules = ["crosswalk_tracker.pipeline.tasks", "crosswalk_tracker.lab.demo", "spvnas_pipeline.segmenter"]
    only_this_folder = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator"}
    code = f"import {', '.join(modules)}; print('imported')"
    assert python(code, tmp_path, NUMBA_CACHE_DIR=str(blocked / "cache"), **only_this_folder) == ["imported"]
