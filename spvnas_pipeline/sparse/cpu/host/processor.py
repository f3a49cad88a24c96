"""What the kernel generator needs to know about a processor, and the number formats of its kernels."""

from dataclasses import dataclass

import numpy as np
from numba.core import codegen, config


@dataclass(frozen=True)
class Format:
    """How activations and weights are stored. The kernels multiply them in 32-bit words."""

    activation: type
    weight: type
    activation_limit: int = 0
    """For integer formats, the value that a row's largest activation is scaled to."""

    @property
    def per_word(self) -> int:
        return 4 // np.dtype(self.activation).itemsize


FORMATS = {
    "fp32": Format(np.float32, np.float32),
    "bf16": Format(np.uint16, np.uint16),
    # Twelve bits leave the weights about as many before a 32-bit sum of products could overflow.
    "int16": Format(np.int16, np.int16, 4095),
    "int8": Format(np.uint8, np.int8, 255),
}
PRECISION_OF = {np.dtype(form.activation).name: name for name, form in FORMATS.items()}


@dataclass(frozen=True)
class Processor:
    """A processor, as its set of LLVM feature names."""

    features: frozenset[str]

    @property
    def lanes(self) -> int:
        """32-bit values in a vector register."""
        return 16 if "avx512bw" in self.features else 8 if "avx2" in self.features else 4

    @property
    def registers(self) -> int:
        return 32 if self.features & {"avx512bw", "neon"} else 16

    @property
    def tile_vectors(self) -> int:
        """The widest tile of output channels, in vectors."""
        return 4 if self.registers == 32 else 3

    @property
    def automatic_precision(self) -> str:
        """int16 is as fast as bf16 and about twenty times as exact; int8 changes too many labels."""
        return "int16" if self.pair_product_instruction else "fp32"

    def tile_rows(self, vectors: int) -> int:
        """As many rows as leave registers for the weights and one input; each also needs a pointer."""
        return min(8, (self.registers - vectors - 1) // vectors)

    @property
    def pair_product_instruction(self) -> str | None:
        """The LLVM intrinsic that does for int16 what `dot_instruction` does, short of accumulating."""
        return {16: "llvm.x86.avx512.pmaddw.d.512", 8: "llvm.x86.avx2.pmadd.wd"}.get(self.lanes)

    def dot_instruction(self, precision: str) -> str | None:
        """The LLVM intrinsic that multiplies and accumulates words of this precision, if there is one."""
        bits = 32 * self.lanes
        if precision == "bf16" and "avx512bf16" in self.features:
            return f"llvm.x86.avx512bf16.dpbf16ps.{bits}"
        has_vnni = "avx512vnni" in self.features or ("avxvnni" in self.features and bits == 256)
        vnni = {"int16": f"llvm.x86.avx512.vpdpwssd.{bits}", "int8": f"llvm.x86.avx512.vpdpbusd.{bits}"}
        return vnni.get(precision) if has_vnni else None


def _host() -> Processor:
    """The processor that Numba compiles for, which `NUMBA_CPU_FEATURES` can restrict."""
    restricted = vars(config)["CPU_FEATURES"]
    listed = codegen.get_host_cpu_features() if restricted is None else restricted
    return Processor(frozenset(name[1:] for name in listed.split(",") if name.startswith("+")))


HOST = _host()
LANES = HOST.lanes
CHANNEL_STEP = max(LANES, 8)
"""Activations are padded to a multiple of this, so that no kernel handles part of a vector or of a tile."""


def padded(channels: int) -> int:
    return -(-channels // CHANNEL_STEP) * CHANNEL_STEP
