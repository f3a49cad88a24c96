"""The networks that a supernet holds, each named by a tuple of choices."""

import numpy as np

from spvnas_pipeline.training.settings import STAGES, NetworkSettings, SupernetSettings

Genome = tuple[int, ...]
"""An index into each gene's options: voxel size, nine widths, eight inner widths, eight depths."""

WIDTH_STEP = 16
"""One AVX-512 vector: a width between two steps costs as much as the greater."""
SHRINKING = (0.2, 0.5)
"""Between these shares of the training, the chance that a stage has one block rises from 0 to 1/2."""


class Space:
    def __init__(self, settings: SupernetSettings) -> None:
        widths = zip(settings.narrowest, settings.widest, strict=True)
        self.options: list[list] = [
            sorted(set(settings.voxels_m), reverse=True),
            *([*range(least, most, WIDTH_STEP), most] for least, most in widths),
            *[sorted(set(settings.inner))] * STAGES,
            *[[1, 2]] * STAGES,
        ]
        """Each gene's values, in order of rising cost."""
        self.sizes = np.array([len(values) for values in self.options])
        self.smallest, self.largest = genome_of(0 * self.sizes), genome_of(self.sizes - 1)

    def decode(self, genome: Genome) -> NetworkSettings:
        genes = tuple(values[index] for values, index in zip(self.options, genome, strict=True))
        widths, inner, depths = genes[1 : -2 * STAGES], genes[-2 * STAGES : -STAGES], genes[-STAGES:]
        return NetworkSettings(voxel_m=genes[0], widths=widths, inner=inner, depths=depths)

    def draw(self, rng: np.random.Generator) -> Genome:
        return genome_of(rng.integers(self.sizes))

    def schedule(self, steps: int, seed: int) -> list[NetworkSettings]:
        """The subnet that each training step updates.

        Depth shrinks progressively. Drawn freely from the start, first blocks would be trained twice
        as often as second ones, and deep subnets would be underrated.
        """
        rng, configs = np.random.default_rng([seed, steps, len(self.sizes)]), []
        for step in range(steps):
            deep = rng.random(STAGES) >= np.interp(step / steps, SHRINKING, (0, 0.5))
            configs.append(self.decode(self.draw(rng)[:-STAGES] + genome_of(deep)))
        return configs


def genome_of(indices: np.ndarray) -> Genome:
    return tuple(map(int, indices))
