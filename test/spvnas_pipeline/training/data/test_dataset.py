import json

import numpy as np
import pytest
from pydantic import ValidationError

from perception_io.errors import InputError
from spvnas_pipeline.training.class_map import IGNORED, read_class_map
from spvnas_pipeline.training.data.dataset import find_scans, training_scans, validation_scans
from spvnas_pipeline.training.settings import DataSettings

KITTI = read_class_map("semantickitti")


def test_by_default_sequence_08_is_only_validated(streets):
    assert [scan.sequence for scan in training_scans(streets, DataSettings())] == ["00", "01", "02"]
    assert [scan.sequence for scan in validation_scans(streets, DataSettings())] == ["08"]
    with pytest.raises(ValidationError, match="08 is in both"):
        DataSettings(train=[0, 8])


def test_unquoted_sequence_numbers_are_names(tiny):
    assert tiny("data.train=[00, 01]", "data.validation=09").data == DataSettings(
        train=("00", "01"), validation=("09",)
    )


def test_labels_lose_their_instance_numbers(streets):
    _, labels = find_scans(streets)[0].read(KITTI)
    assert set(labels) == {IGNORED, *(KITTI.names.index(name) for name in ("car", "road", "building"))}


def test_test_sequences_and_hidden_files_are_passed_over(streets):
    (streets / "sequences/11/velodyne").mkdir(parents=True)
    for name in ("11/velodyne/000000.bin", "00/velodyne/._000000.bin"):
        (streets / "sequences" / name).write_bytes(bytes(16))
    assert len(find_scans(streets)) == 4


def test_a_wrong_label_count_or_a_missing_file_is_named_before_training(streets):
    path = streets / "sequences/01/labels/000000.label"
    path.write_bytes(path.read_bytes()[:-4])
    with pytest.raises(InputError, match=r"01/labels/000000.label holds 2999 labels, but .* has 3000"):
        training_scans(streets, DataSettings())
    path.unlink()
    with pytest.raises(InputError, match=r"01/labels/000000.label is missing"):
        training_scans(streets, DataSettings())


def test_an_unknown_label_names_the_file(streets):
    np.full(3000, 77, np.uint32).tofile(streets / "sequences/00/labels/000000.label")
    with pytest.raises(InputError, match=r"00/labels/000000.label has label 77"):
        find_scans(streets)[0].read(KITTI)


def test_an_empty_split_names_the_folder(streets, tmp_path):
    with pytest.raises(InputError, match=r"streets: the training split is empty"):
        training_scans(streets, DataSettings(validation=[0, 1, 2, 8]))
    with pytest.raises(InputError, match=r"streets: data.validation names '05'.*choose from: 00, 01"):
        validation_scans(streets, DataSettings(validation=[5]))
    with pytest.raises(InputError, match="holds no labelled scans"):
        find_scans(streets / "sequences/00/labels")


@pytest.mark.parametrize("with_tables", [False, True])
def test_nuscenes_files(tmp_path, street, with_tables):
    points, _ = street()
    np.column_stack([points, np.arange(3000) % 32]).astype("<f4").tofile(tmp_path / "log__1.pcd.bin")
    np.full(3000, 24, np.uint8).tofile(tmp_path / "log__1_lidarseg.bin")
    if with_tables:
        (tmp_path / "v1.0-mini").mkdir()
        for table, row in {
            "lidarseg": {"token": "a", "sample_data_token": "a", "filename": "log__1_lidarseg.bin"},
            "sample_data": {"token": "a", "sample_token": "b", "filename": "log__1.pcd.bin"},
            "sample": {"token": "b", "scene_token": "c"},
            "scene": {"token": "c", "name": "scene-0061"},
        }.items():
            (tmp_path / "v1.0-mini" / f"{table}.json").write_text(json.dumps([row]))
    (scan,), classes = training_scans(tmp_path, DataSettings()), read_class_map("nuscenes")
    read, labels = scan.read(classes)
    assert scan.sequence == ("scene-0061" if with_tables else "log")
    np.testing.assert_array_equal(read, points)
    assert {classes.names[label] for label in labels} == {"driveable_surface"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("classes: {a: [1], b: [2]}\nignore: [2]", "id 2 is listed twice"),
        ("classes: {a: [0], b: [2]}", "means unlabelled"),
        ("classes: {a: [1], b: [70000]}", "classes.b.0"),
        ("- a", "is invalid"),
    ],
)
def test_a_bad_class_map_is_refused(tmp_path, text, cause):
    (tmp_path / "map.yaml").write_text(text)
    with pytest.raises(InputError, match=f"map.yaml.*{cause}"):
        read_class_map(str(tmp_path / "map.yaml"))
