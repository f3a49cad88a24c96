import numpy as np

from spvnas_pipeline.search.evolution import Proposer, best_first
from spvnas_pipeline.search.space import Space
from spvnas_pipeline.training.settings import SupernetSettings

SPACE = Space(SupernetSettings())


def searched(evolve, seed, limit=14):
    """Every gene costs the same, but only every other one helps."""
    proposer, rng = (
        Proposer(SPACE, lambda genome: 1 + sum(genome), limit, evolve),
        np.random.default_rng(seed),
    )
    scored = []
    for number in range(8):
        scored += [c._replace(miou=sum(c.genome[::2])) for c in proposer.generation(number, 12, scored, rng)]
    return scored


def test_candidates_are_new_and_within_the_limit():
    scored = searched(True, 0)
    assert len({candidate.genome for candidate in scored}) == 96
    assert all(candidate.cost == 1 + sum(candidate.genome) <= 14 for candidate in scored)


def test_evolution_beats_random_search_on_the_same_budget():
    evolved, drawn = (
        [best_first(searched(evolve, seed))[0].miou for seed in range(4)] for evolve in (True, False)
    )
    assert np.mean(evolved) > np.mean(drawn) + 1


def test_a_limit_that_only_the_smallest_meets_ends_with_it():
    assert [candidate.genome for candidate in searched(True, 0, limit=1)] == [SPACE.smallest]


def test_depth_shrinks_progressively_while_the_rest_varies_from_the_start():
    configs = SPACE.schedule(400, seed=0)
    early, late = configs[:80], configs[200:]
    assert {config.depths for config in early} == {(2,) * 8}
    assert 1.45 < np.mean([config.depths for config in late]) < 1.55
    assert {config.voxel_m for config in early} == set(SupernetSettings().voxels_m)
    assert {config.widths[4] for config in early} == {32, 48, 64, 80, 96}
