import ctypes
import re

import numpy as np
import pytest
from llvmlite import binding, ir

from spvnas_pipeline.sparse.cpu.host.packing import pack_kernel
from spvnas_pipeline.sparse.cpu.host.processor import FORMATS, HOST, Processor
from spvnas_pipeline.sparse.cpu.host.runtime import Threads
from spvnas_pipeline.sparse.cpu.host.tiles import Tile, tile_function
from spvnas_pipeline.sparse.cpu.host.vectors import F32, I64
from spvnas_pipeline.sparse.cpu.layer import Activations, run_layer
from spvnas_pipeline.sparse.cpu.maps import identity_pairs

X86, ARM = "x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"
AVX2, AVX512 = ("avx2", "fma"), ("avx2", "fma", "avx512f", "avx512bw", "avx512vl")
POINTER = F32.as_pointer()
MULTIPLY_ARGUMENTS = [POINTER, I64, POINTER, I64, POINTER, POINTER, POINTER, I64, POINTER, I64, I64]


def compiled(triple, features, precision):
    """The widest tile's optimised module, its target machine and its name."""
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    processor, module = Processor(frozenset(features)), ir.Module()
    name = tile_function(
        module, processor, precision, processor.tile_vectors, Tile.multiply, MULTIPLY_ARGUMENTS
    ).name
    machine = binding.Target.from_triple(triple).create_target_machine(
        features=",".join(f"+{f}" for f in features)
    )
    parsed = binding.parse_assembly(str(module))
    parsed.triple = triple
    passes = binding.create_pass_builder(machine, binding.create_pipeline_tuning_options(2))
    passes.getModulePassManager().run(parsed, passes)
    return parsed, machine, name


@pytest.mark.parametrize(
    ("triple", "features", "precision", "instruction"),
    [
        (ARM, ("neon",), "fp32", r"fmla\s+v\d+\.4s"),
        (X86, AVX2, "fp32", r"vfmadd\d+ps.*ymm"),
        (X86, AVX2, "int16", r"vpmaddwd.*ymm"),
        (X86, (*AVX2, "avxvnni"), "int8", r"vpdpbusd.*ymm"),
        (X86, AVX512, "fp32", r"vfmadd\d+ps.*zmm"),
        (X86, AVX512, "int16", r"vpmaddwd.*zmm"),
        (X86, (*AVX512, "avx512bf16"), "bf16", r"vdpbf16ps.*zmm"),
        (X86, (*AVX512, "avx512vnni"), "int16", r"vpdpwssd.*zmm"),
        (X86, (*AVX512, "avx512vnni"), "int8", r"vpdpbusd.*zmm"),
    ],
)
def test_each_processor_gets_a_full_tile_of_its_vector_instruction(triple, features, precision, instruction):
    module, machine, _ = compiled(triple, features, precision)
    processor = Processor(frozenset(features))
    tile = processor.tile_vectors * processor.tile_rows(processor.tile_vectors)
    assert len(re.findall(instruction, machine.emit_assembly(module))) >= tile


@pytest.mark.parametrize("precision", FORMATS)
@pytest.mark.parametrize("features", [(), AVX2], ids=["four lanes", "avx2"])
def test_tiles_for_lesser_processors_compute_the_product(features, precision):
    if not HOST.features.issuperset(features):
        pytest.skip("needs AVX2")
    module, machine, name = compiled(binding.get_process_triple(), features, precision)
    jit = binding.create_mcjit_compiler(module, machine)
    multiply = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 11)(jit.get_function_address(name))
    form, processor, random = FORMATS[precision], Processor(frozenset(features)), np.random.default_rng(0)
    width = processor.tile_vectors * processor.lanes
    x, w = (
        random.integers(0, 256, (13, 8)).astype(np.float32),
        random.integers(-127, 128, (8, width)).astype(np.float32),
    )

    def stored(values, dtype):
        return (values.view(np.uint32) >> 16 if precision == "bf16" else values).astype(dtype)

    depth, sums, ones = 8 // form.per_word, np.ones((13, width), np.float32), np.ones(64, np.float32)
    inputs = stored(x, form.activation)
    weights = stored(w, form.weight).reshape(depth, -1, width).swapaxes(1, 2).copy()
    arguments = sums, width, inputs, depth, ones, weights, ones, depth, identity_pairs(13).rows, 0, 13
    multiply(*(a.ctypes.data if isinstance(a, np.ndarray) else a for a in arguments))
    np.testing.assert_array_equal(sums, 1 + x @ w)


def test_the_largest_int16_sums_do_not_overflow():
    inputs = Activations(
        np.full((3, 4096), FORMATS["int16"].activation_limit, np.int16), np.ones(3, np.float32)
    )
    term = inputs, pack_kernel(np.ones((1, 4096, 16), np.float32), "int16"), identity_pairs(3)
    result = run_layer(Threads(1), np.zeros(16, np.float32), [term])
    np.testing.assert_allclose(result.values, 4096 * 4095, rtol=1e-2)
