import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from crosswalk_tracker.core.thinning import Thinned


@given(st.lists(st.integers(0, 1000), min_size=1, max_size=300))
def test_thinning_keeps_order_spread_and_the_best(ranks):
    thinned = Thinned(8)
    for index, rank in enumerate(ranks):
        thinned.add(index, rank)
    kept = list(thinned)
    assert min(len(ranks), 5) <= len(kept) <= 8
    assert kept == sorted(kept)
    assert ranks.index(min(ranks)) in kept
    assert np.diff([0, *kept, len(ranks)]).max() <= max(len(ranks) / 2, 1)
