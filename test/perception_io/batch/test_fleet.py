import shutil
from functools import partial

import pytest

from perception_io.batch.fleet import run_fleet
from perception_io.batch.index import write_index
from perception_io.errors import InputError


def shout(source, folder, extra=""):
    text = source.read_text()
    folder.mkdir()
    (folder / "result").write_text(text.upper())
    if text == "bad":
        raise InputError("<b>cannot</b> be read")
    if extra:
        (folder / extra).touch()
    return {"letters": 3 // len(text)}


@pytest.fixture
def run(tmp_path, monkeypatch):
    """In this process, since another could not import `shout`."""
    monkeypatch.setattr("perception_io.batch.fleet.map_jobs", lambda work, jobs, *_: map(work, jobs))
    for name in "abc":
        (tmp_path / f"{name}.bag").write_text(name)

    def run_once(recipe="settings", process=shout):
        return run_fleet(process, sorted(tmp_path.glob("*.bag")), tmp_path / "out", recipe)

    return run_once


def redone(outcomes):
    return "".join(outcome.folder.name for outcome in outcomes if not outcome.is_reused)


def test_a_rerun_skips_finished_work(run):
    first, second = run(), run()
    assert (redone(first), redone(second)) == ("abc", "")
    assert second[0].summary == {"letters": 3}


def test_a_changed_input_is_redone_even_with_its_old_size_and_date(run, tmp_path):
    run()
    (tmp_path / "new").write_text("z")
    shutil.copystat(tmp_path / "b.bag", tmp_path / "new")
    shutil.copy2(tmp_path / "new", tmp_path / "b.bag")
    assert redone(run()) == "b"
    assert (tmp_path / "out/b/result").read_text() == "Z"


def test_changed_settings_or_a_changed_file_that_they_name_renew_everything(run, tmp_path):
    (model := tmp_path / "model").write_text("old")
    run([1, model])
    assert redone(run([1, model])) == ""
    assert redone(run([2, model])) == "abc"
    model.write_text("newer")
    assert redone(run([2, model])) == "abc"


def test_a_lost_or_altered_result_is_redone(run, tmp_path):
    run()
    (tmp_path / "out/a/result").unlink()
    (tmp_path / "out/c/result").write_text("other")
    assert redone(run()) == "ac"


def test_results_of_earlier_settings_go_but_the_users_files_stay(run, tmp_path):
    run("with video", partial(shout, extra="video"))
    (tmp_path / "out/a/notes").touch()
    run("without")
    assert sorted(path.name for path in (tmp_path / "out/a").glob("[!.]*")) == ["notes", "result"]


def test_failures_stop_nothing_lose_nothing_and_are_tried_again(run, tmp_path):
    run()
    (tmp_path / "a.bag").write_text("bad")
    (tmp_path / "b.bag").write_text("")
    (tmp_path / "<i>.bag").write_text("i")
    write_index(run(), tmp_path / "out", "Fleet", "result")
    page = (tmp_path / "out/index.html").read_text()
    assert "a.bag: &lt;b&gt;cannot" in page
    assert "ZeroDivisionError" in page
    assert '<a href="%3Ci%3E/result">&lt;i&gt;</a>' in page
    assert 'href="a/result"' not in page
    assert (tmp_path / "out/a/result").read_text() == "A"
    assert redone(run()) == "ab"


def test_results_never_land_on_an_input(tmp_path):
    (tmp_path / "drive").mkdir()
    with pytest.raises(InputError, match="choose another --out"):
        run_fleet(shout, [tmp_path / "drive"], tmp_path, "")
