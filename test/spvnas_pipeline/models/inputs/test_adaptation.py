import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.transform import Rotation

from spvnas_pipeline.models.inputs.adaptation import level
from spvnas_pipeline.models.inputs.preprocessing import Preprocessing, prepare

ADAPTED = Preprocessing(voxel_size_m=0.15, origin="sensor", adapt=True)
HEIGHT, INTENSITY, MISSING, THICKNESS, FLATNESS = 0, 3, 4, 10, 12


def features_of(points):
    sample = prepare(points, ADAPTED)
    return sample.features[sample.rows]


@pytest.mark.parametrize(("roll", "pitch", "lift_m"), [(0, 0, 1.73), (0, 25, -3), (-12, -8, 1)])
@pytest.mark.parametrize("ahead_only", [False, True])
def test_levelling_undoes_the_mount(street, roll, pitch, lift_m, ahead_only):
    points, _ = street(count=20_000)
    points = points[points[:, 0] > 2] if ahead_only else points
    heights_m = points[:, 2] + 1.73
    turn = Rotation.from_euler("xy", (roll, pitch), degrees=True)
    points[:, :3] = turn.apply(points[:, :3] + (0, 0, lift_m))
    level(points)
    np.testing.assert_allclose(points[:, 2], heights_m, atol=0.03)


def test_a_wall_with_more_points_is_not_taken_for_the_ground(street):
    points, labels = street(count=20_000)
    kept = (labels != 40) | (np.arange(len(points)) % 3 == 0)
    points = points[kept]
    level(points)
    assert np.abs(points[labels[kept] == 40, 2]).max() < 0.06


def test_height_follows_a_hill(street):
    points, labels = street(count=40_000)
    points[:, 2] += 0.6 * np.sin(points[:, 0] / 6)
    height_m = features_of(points)[:, HEIGHT] + 0.5
    assert np.percentile(np.abs(height_m[labels == 40]), 90) < 0.15
    assert np.percentile(height_m[labels == 10], 5) > 0.3


def test_patches_tell_floors_from_walls_from_clutter(street):
    points, labels = street(count=200_000)
    road, wall, car = (np.median(features_of(points)[labels == raw_id], axis=0) for raw_id in (40, 50, 10))
    assert road[FLATNESS] > 0.9 and wall[FLATNESS] < -0.8
    assert car[THICKNESS] > max(road[THICKNESS], wall[THICKNESS]) + 1


@pytest.mark.parametrize("response", [lambda i: 255 * i, lambda i: 3000 * i**2, np.sqrt])
def test_intensity_scale_and_response_do_not_matter(street, response):
    points, _ = street()
    other = np.column_stack([points[:, :3], response(points[:, 3])])
    assert np.abs(features_of(other) - features_of(points))[:, INTENSITY].mean() < 0.02


def test_absent_constant_and_nan_intensity_are_all_missing(street):
    points, _ = street()
    expected = features_of(points[:, :3])
    assert (expected[:, MISSING] == 1).all() and (features_of(points)[:, MISSING] == 0).all()
    for value in (0, 100, np.nan):
        points[:, 3] = value
        np.testing.assert_array_equal(features_of(points), expected)


@given(
    arrays(
        np.float32,
        st.tuples(st.integers(0, 40), st.just(4)),
        elements=st.floats(width=32) | st.floats(-30, 30, width=32),
    )
)
def test_any_cloud_gives_bounded_features(points):
    assert (np.abs(prepare(points, ADAPTED).features) < 8).all()
