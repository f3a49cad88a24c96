"""The report of a real run, as Chromium draws it with no network."""

import shutil
import subprocess

import cv2
import numpy as np
import pytest

from crosswalk_tracker.lab.simulation.drive import Drive
from crosswalk_tracker.lab.simulation.spec import DriveSpec
from crosswalk_tracker.offline.run import run_drive
from crosswalk_tracker.pipeline.settings import load
from perception_io.html import chart

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")


def test_the_report_draws_offline_and_markup_in_a_name_stays_text(tmp_path):
    bag = tmp_path / "<img src=x onerror=alert(1)>"
    spec = DriveSpec(duration_s=1.5, crossings_m=(25,), camera_hz=10, width=640, height=360, sector_deg=120)
    Drive(0, spec).write(bag)
    run_drive(bag, tmp_path / "out", load())
    alone = shutil.copy(tmp_path / "out/report.html", tmp_path / "alone.html")

    options = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
    options += ["--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server", "--enable-logging=stderr"]
    options += [f"--user-data-dir={tmp_path / 'profile'}", "--blink-settings=preferredColorScheme=1"]
    options += ["--window-size=1050,3600", f"--screenshot={tmp_path / 'page.png'}", "--dump-dom"]
    browser = subprocess.run(
        [CHROMIUM, *options, alone.as_uri()], capture_output=True, text=True, timeout=120
    )

    assert ":CONSOLE" not in browser.stderr  # Bad path data and refused requests are both logged there.
    assert "<h1>&lt;img src=x onerror=alert(1)&gt;</h1>" in browser.stdout
    for heading in ("Distance", "Bird's-eye view", "Camera overlays", "Schedule", "Preflight"):
        assert f"<h2>{heading}</h2>" in browser.stdout

    page = cv2.imread(str(tmp_path / "page.png")).astype(int)
    blue = np.abs(page - list(bytes.fromhex(chart.BLUE[1:])[::-1])).max(axis=2) < 8
    rows, columns = np.nonzero(blue[250:560])
    assert np.corrcoef(rows, columns)[0, 1] > 0.95  # The distance falls across the first chart.
    asphalt = (np.abs(page - 100).max(axis=2) < 35).sum(axis=1)
    assert (asphalt > 500).sum() > 100  # The pictures were decoded.
