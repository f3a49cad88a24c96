import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

triton = pytest.importorskip("triton")


@pytest.mark.parametrize("device", ["cpu", "cuda"], ids=["interpreter", "gpu"])
def test_values_gradients_and_self_test_match_the_reference(device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    script = Path(__file__).with_name("against_reference.py")
    environment = os.environ | {"TRITON_INTERPRET": str(int(device == "cpu"))}
    done = subprocess.run([sys.executable, script, device], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("channels", [4, 128])
@pytest.mark.parametrize("name", ["convolve", "kernel_gradient"])
def test_kernels_compile_for_sm_90_and_use_tensor_cores(name, channels, tmp_path, monkeypatch):
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource

    from spvnas_pipeline.sparse.gpu import engine, kernels

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    kernel = getattr(kernels, name)
    types = ["*fp32", "*fp32", "*i32", "*i32", "*fp32", *["i32"] * 4, *["constexpr"] * 3]
    source = ASTSource(
        kernel, dict(zip(kernel.arg_names, types, strict=True)), engine.tile(channels, channels)
    )
    compiled = triton.compile(source, GPUTarget("cuda", 90, 32))
    assert compiled.asm["cubin"]
    assert ".target sm_90" in compiled.asm["ptx"]
    assert "mma" in compiled.asm["ptx"]
