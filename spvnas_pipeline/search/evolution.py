"""Proposing candidates that keep within a cost limit."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from spvnas_pipeline.search.space import Genome, Space, genome_of

PARENT_SHARE = 0.25
MUTATION_CHANCE = 0.15
ATTEMPTS = 20
"""Proposals for each candidate wanted, after which the space counts as exhausted."""


class Candidate(NamedTuple):
    genome: Genome
    generation: int
    cost: float
    miou: float | None = None


def best_first(candidates: Sequence[Candidate]) -> list[Candidate]:
    return sorted(candidates, key=lambda candidate: (-(candidate.miou or 0), candidate.cost))


class Proposer:
    """`cost` of the space's smallest network must be within `limit`."""

    def __init__(self, space: Space, cost: Callable[[Genome], float], limit: float, evolve: bool) -> None:
        self.space, self.cost, self.limit, self.evolve = space, cost, limit, evolve

    def generation(
        self, number: int, size: int, scored: Sequence[Candidate], rng: np.random.Generator
    ) -> list[Candidate]:
        """Up to `size` new candidates: children of the best so far or, without evolution, random ones."""
        parents = best_first(scored)[: max(round(PARENT_SHARE * size), 2)] if self.evolve else []
        seen = {candidate.genome for candidate in scored}
        children: list[Candidate] = []
        for _ in range(ATTEMPTS * size):
            genome = self._child(parents, rng) if parents else self.space.draw(rng)
            genome = self._within_limit(genome, rng)
            if genome not in seen:
                seen.add(genome)
                children.append(Candidate(genome, number, self.cost(genome)))
            if len(children) == size:
                break
        return children

    def _child(self, parents: Sequence[Candidate], rng: np.random.Generator) -> Genome:
        """Half are mutations of one parent, and half cross two."""
        first, second = (parents[index].genome for index in rng.integers(len(parents), size=2))
        other, chance = (self.space.draw(rng), MUTATION_CHANCE) if rng.random() < 0.5 else (second, 0.5)
        return genome_of(np.where(rng.random(len(first)) < chance, other, first))

    def _within_limit(self, genome: Genome, rng: np.random.Generator) -> Genome:
        """Lower random genes until it fits. Discarding it instead would stall under a tight limit."""
        while (excess := self.cost(genome) / self.limit - 1) > 0:
            lowered = rng.random(len(genome)) < np.clip(excess, 0.1, 0.5)
            genome = genome_of(np.maximum(np.array(genome) - lowered, 0))
        return genome
