import numpy as np
import pytest

from perception_io.errors import InputError
from spvnas_pipeline.training.class_map import read_class_map
from spvnas_pipeline.training.data.augmentation import LevelledScan, compose
from spvnas_pipeline.training.data.dataset import training_scans
from spvnas_pipeline.training.data.scenes import Scenes
from spvnas_pipeline.training.settings import AugmentationSettings

KITTI = read_class_map("semantickitti")


def composed(street, seed, **settings):
    """A scene from scans whose labels are their own number."""
    sources = (LevelledScan.from_scan(street(n)[0], np.full(3000, n, np.uint8)) for n in range(99))
    recipe = AugmentationSettings(
        **{"pastes": 0, "own_roof": 0, "dropped_beams": 0, "no_intensity": 0} | settings
    )
    return compose(lambda: next(sources), np.arange(99), 200, recipe, np.random.default_rng(seed))


@pytest.mark.parametrize("seed", range(3))
def test_scenes_mix_scans_and_drop_what_is_asked(street, seed):
    points, labels = composed(street, seed)
    assert len(set(labels)) >= 2 and np.isfinite(points).all()
    assert len(composed(street, seed, view_deg=90)[0]) < 0.5 * len(points)
    assert len(composed(street, seed, dropped_beams=1)[0]) < 0.6 * len(points)
    assert len(composed(street, seed, pastes=4)[0]) > len(points)
    assert np.isnan(composed(street, seed, no_intensity=1)[0][:, 3]).all()
    points, labels = composed(street, seed, own_roof=1)
    assert 0 < np.linalg.norm(points[labels == 200, :3], axis=1).max() < 4


def test_a_scene_depends_only_on_its_number_and_keeps_labels_with_their_points(streets, tiny):
    recipe = tiny()
    scenes = Scenes(training_scans(streets, recipe.data), KITTI, recipe)
    first, other, again = (scenes.scene(number, recipe.network) for number in (5, 6, 5))
    np.testing.assert_array_equal(first.sample.features, again.sample.features)
    assert len(first.rows) != len(other.rows)
    height_m = first.sample.features[first.rows, 0] + 0.5
    road, wall = (np.median(height_m[first.labels == KITTI.names.index(n)]) for n in ("road", "building"))
    assert road < 0.1 and wall > 1


def test_scans_with_no_labelled_point_are_an_error(streets, tiny):
    for path in streets.rglob("*.label"):
        np.zeros(3000, np.uint32).tofile(path)
    recipe = tiny()
    with pytest.raises(InputError, match="hardly any labels"):
        Scenes(training_scans(streets, recipe.data), KITTI, recipe).scene(0, recipe.network)
