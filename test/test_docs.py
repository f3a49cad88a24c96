"""The manual's examples run, its links lead somewhere, and its parameter table is current."""

import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
import typer

from crosswalk_tracker import cli as crosswalk
from crosswalk_tracker.lab.simulation.drive import START_NS, Drive
from crosswalk_tracker.lab.simulation.spec import DriveSpec
from crosswalk_tracker.pipeline.settings import load
from perception_io.recordings.calibration_files import read_calibration
from perception_io.recordings.video import VideoWriter
from spvnas_pipeline import cli as spvnas
from spvnas_pipeline.training.class_map import read_class_map

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("[cs]*/**/*.md"))]
APPS = {"crosswalk": crosswalk.app, "spvnas": spvnas.app}


def text(page):
    return (ROOT / page).read_text("utf-8")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", text(page), re.DOTALL)


def commands(page):
    """Those in code blocks and in table cells."""
    lines = [line for block in blocks(page, "sh") for line in block.splitlines()]
    lines += re.findall(r"(?<=\| `)[^`]+(?=` \|)", text(page))
    return [shlex.split(line, comments=True) for line in lines if line.startswith(("crosswalk ", "spvnas "))]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """What the examples name."""
    folder = tmp_path_factory.mktemp("manual")
    drive = Drive(0, DriveSpec(duration_s=0.6, crossings_m=(18,), hfov_deg=90, beams=32, camera_hz=10))
    drive.write(folder / "BAG")
    drive.points(START_NS)[:, :4].tofile(folder / "scan.bin")
    cv2.imwrite(str(folder / "photo.jpg"), drive.picture(START_NS))
    with VideoWriter(folder / "drive.mp4", 10) as video:
        for stamp_ns in drive.scored_stamps_ns:
            video.write(drive.picture(stamp_ns))
    return folder


def run(words, folder):
    command = [Path(sys.executable).with_name(words[0]), *words[1:]]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("words", commands("README.md"), ids=" ".join)
def test_the_readmes_commands_leave_results(words, files):
    out = files / f"{words[1]} of {words[2]}"
    assert words[-2] == "--out"
    run([*words[:-1], out], files)
    assert any(file.stat().st_size for file in out.iterdir())


def test_a_generated_drive_is_scored_as_described(tmp_path):
    for words in commands("docs/simulation.md"):
        run(words, tmp_path)
    assert (tmp_path / "scores/report.html").exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_options_and_links_exist(page):
    for program, name, *words in commands(page):
        command = typer.main.get_command(APPS[program]).commands[name]
        known = {option for param in command.params for option in (*param.opts, *param.secondary_opts)}
        assert set(re.findall(r"--[a-z-]+", " ".join(words))) <= known
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text(page)):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", text(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_the_example_files_load(tmp_path):
    for name in ("schedule", "inputs", "training"):
        (tmp_path / f"{name}.yaml").write_text(blocks(f"docs/{name}.md", "yaml")[0])
    assert load(schedule=tmp_path / "schedule.yaml") == load()
    assert read_calibration(tmp_path / "inputs.yaml", False).matrix[0, 0] == 900
    assert read_class_map(str(tmp_path / "training.yaml")).names == ("ground", "car")


def test_the_segmenter_example_labels_every_point():
    names = {"points": np.random.default_rng(0).normal(0, 5, (100, 4))}
    exec(blocks("docs/models.md", "python")[0], names)
    assert names["labels"].shape == (100,) and names["labels"].all()


def test_the_parameter_table_is_current():
    assert runpy.run_path(str(ROOT / "scripts/document_parameters.py"))["page"]() == text(
        "docs/parameters.md"
    )
