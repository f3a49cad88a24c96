import pytest

from perception_io.errors import InputError
from perception_io.outputs import csv_text, replacing


def contents(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


def write_folder(path, fails=False, **files):
    with replacing(path) as temporary:
        temporary.mkdir()
        for name, text in files.items():
            (temporary / name).write_text(text)
        if fails:
            raise KeyboardInterrupt


def test_a_failure_leaves_the_earlier_result_and_no_litter(tmp_path):
    write_folder(tmp_path / "out", a="old", b="old")
    with pytest.raises(KeyboardInterrupt):
        write_folder(tmp_path / "out", fails=True, a="new")
    assert contents(tmp_path) == {"out/a": "old", "out/b": "old"}


def test_the_users_own_files_in_the_folder_survive(tmp_path):
    (tmp_path / "thesis").write_text("mine")
    write_folder(tmp_path, a="old")
    write_folder(tmp_path, a="new")
    assert contents(tmp_path) == {"thesis": "mine", "a": "new"}


def test_nothing_moves_if_anything_is_in_the_way(tmp_path):
    write_folder(tmp_path, a="old", c="old")
    (tmp_path / "b").mkdir()
    with pytest.raises(InputError, match="a folder is in the way"):
        write_folder(tmp_path, a="new", b="new", c="new")
    assert contents(tmp_path) == {"a": "old", "c": "old"}


@pytest.mark.parametrize("formula", ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\tx"])
def test_a_formula_stays_text(formula):
    assert csv_text(formula) == "'" + formula
    assert csv_text("camera") == "camera"
