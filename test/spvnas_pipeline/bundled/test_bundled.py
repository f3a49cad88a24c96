import re
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from perception_io.scans.files import read_scan
from perception_io.settings.parameters import load_settings
from spvnas_pipeline import Segmenter, bundled
from spvnas_pipeline.training.class_map import read_class_map
from spvnas_pipeline.training.data.dataset import validation_scans
from spvnas_pipeline.training.networks import architecture_of, preprocessing_of
from spvnas_pipeline.training.scoring.evaluation import score
from spvnas_pipeline.training.settings import DataSettings, Recipe

FOLDER = Path(bundled.__file__).parent
KITTI = read_class_map("semantickitti")
GROUND = (40, 44, 48, 49, 72)


@pytest.fixture(scope="module")
def segmenter():
    return Segmenter()


@pytest.fixture(scope="module")
def unseen(data):
    return [scan.read(KITTI) for scan in validation_scans(data / "semantickitti", DataSettings())]


def test_the_model_is_small_matches_its_recipe_and_states_its_terms(segmenter):
    recipe = load_settings(Recipe, [FOLDER / "recipe.yaml"])
    assert (FOLDER / "model.safetensors").stat().st_size <= 5e6
    assert segmenter.model.architecture == architecture_of(recipe.network, KITTI)
    assert segmenter.model.preprocessing == preprocessing_of(recipe.network)
    assert segmenter.notice == recipe.training.notice
    assert "non-commercial" in segmenter.notice and "not for finding people" in segmenter.notice


def test_scores_on_an_unseen_place_are_the_cards(segmenter, unseen):
    confusion = score(segmenter, unseen, KITTI)
    iou = dict(zip(KITTI.names, confusion.iou(), strict=True))
    assert confusion.means()["nine common classes"] >= 55 and iou["car"] >= 85
    for name in ("car", "road", "sidewalk", "vegetation"):
        stated = re.search(rf"\| {name} \| ([\d.]+)", (FOLDER / "MODEL_CARD.md").read_text())[1]
        assert iou[name] == pytest.approx(float(stated), abs=0.5)


def test_another_mount_and_intensity_scale_give_the_same_labels(segmenter, unseen):
    points = unseen[0][0]
    turn = Rotation.from_euler("xyz", (5, -15, 100), degrees=True)
    moved = np.column_stack([turn.apply(points[:, :3] + (0, 0, 1)), 255 * points[:, 3]])
    assert np.mean(segmenter.predict(moved) == segmenter.predict(points)) > 0.9


@pytest.mark.parametrize(
    ("scan", "labels", "dtype", "ground"),
    [
        ("pandar64.bin", "pandar64.label", "<u4", range(6, 13)),
        ("nuscenes32.pcd.bin", "nuscenes32_lidarseg.bin", "u1", range(24, 28)),
    ],
)
def test_ground_on_other_sensors(segmenter, data, scan, labels, dtype, ground):
    scan = read_scan(data / "other_sensors" / scan)
    truth = np.isin(np.fromfile(data / "other_sensors" / labels, dtype), ground)
    found = np.isin(segmenter.predict(np.column_stack([scan.xyz, scan.intensity])), GROUND)
    iou = 100 * (found & truth).sum() / (found | truth).sum()
    print(f"ground IoU {iou:.1f}")
    assert iou >= 85
