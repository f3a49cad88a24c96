import numpy as np
import pytest

from spvnas_pipeline.models.inputs.preprocessing import Preprocessing, prepare


def test_rounding_matches_upstream(data):
    golden = np.load(data / "golden/rounding.npz")
    sample = prepare(golden["points"], Preprocessing())
    np.testing.assert_array_equal(sample.positions[sample.rows], golden["coords"])
    np.testing.assert_array_equal(sample.features[sample.rows], golden["voxel_feats"][golden["inverse"]])
    assert len(sample.kept) == len(golden["voxel_coords"])


@pytest.mark.parametrize(
    ("rounding", "origin", "cells"),
    [
        ("nearest", "sensor", [-2, 2, 2, 4]),
        ("nearest", "minimum", [0, 4, 4, 6]),
        ("floor", "sensor", [-3, 1, 2, 3]),
        ("floor", "minimum", [0, 4, 5, 6]),
    ],
)
def test_cells_follow_the_rounding_and_the_origin(rounding, origin, cells):
    points = np.array([[x, 1, 1, 0] for x in (-1.25, 0.75, 1.25, 1.75)])
    sample = prepare(points, Preprocessing(voxel_size_m=0.5, rounding=rounding, origin=origin))
    assert sample.positions[sample.rows, 0].tolist() == cells


def test_the_first_point_of_a_cell_is_kept():
    points = np.array([[np.nan, 0, 0, 1], [5, 0, 0, 2], [1, 0, 0, 3], [5.01, 0, 0, 4]])
    sample = prepare(points, Preprocessing())
    assert (sample.kept.tolist(), sample.rows.tolist()) == ([2, 1], [-1, 1, 0, 1])
    assert sample.features[:, 3].tolist() == [3, 2]


@pytest.mark.parametrize(
    ("rescale", "dropped"), [((0.05, 0.05), True), ((0.02, 0.02), False), ((1, 2), False)]
)
def test_only_a_rescale_that_moves_no_point_is_dropped(rescale, dropped):
    assert (Preprocessing(rescale=rescale).simplified().rescale is None) == dropped
