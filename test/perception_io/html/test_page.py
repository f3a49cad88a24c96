import base64
import html
import math
import os
import re
import shutil
import subprocess

import cv2
import numpy as np
import pytest

from perception_io.html.chart import Chart
from perception_io.html.page import Link, Page, jpeg

MARKUP = '"><script>alert(1)</script>{{ 7 * 7 }}'


CHROMIUM = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--dump-dom"),
    *(["--no-sandbox"] if os.geteuid() == 0 else []),
)


@pytest.fixture
def draw(tmp_path):
    """The SVG markup of each chart, once a browser has drawn the page."""
    browser = shutil.which("chromium") or pytest.skip("needs chromium")

    def drawn(*charts):
        page = Page("title")
        for chart in charts:
            page.chart(chart)
        page.write(path := tmp_path / "page.html")
        command = [browser, *CHROMIUM, f"--user-data-dir={tmp_path / 'profile'}", path.as_uri()]
        dom = subprocess.run(command, capture_output=True, check=True, timeout=120, encoding="utf-8").stdout
        parts = dom.partition("<script>")[0].split("data-figure=")[1:]
        assert len(parts) == len(charts)
        return [part[part.index("<svg") :] for part in parts]

    return drawn


def ticks(svg, axis):
    """Each tick's label, and its place in pixels."""
    found = re.findall(rf'class="{axis}tick"><text[^>]*translate\((.*?),(.*?)\)[^>]*>(.*?)<', svg)
    return {label: float(x if axis == "x" else y) for x, y, label in found}


def lines(svg):
    paths = re.findall('class="js-line" d="(.*?)"', svg)
    return [np.array(re.findall(r"[-\d.]+", path), float).reshape(-1, 2) for path in paths]


def marked_up_chart(text):
    chart = Chart(text, text, lanes=[text])
    chart.bars(text, [0], [1], text)
    chart.note(0, 0, text)
    return chart


def test_every_text_stays_text(tmp_path):
    page = Page(MARKUP, MARKUP)
    page.section(MARKUP, MARKUP)
    page.facts({MARKUP: MARKUP})
    page.table([MARKUP], [[MARKUP], [Link(MARKUP, "javascript:alert(1)")], ["name\udcff"]])
    page.pictures([(jpeg(np.zeros((4, 4), np.uint8)), MARKUP)])
    page.write(tmp_path / "page.html")
    text = (tmp_path / "page.html").read_text("utf-8")
    assert "<script" not in text
    assert text.count("&#34;&gt;&lt;script&gt;alert(1)&lt;/script&gt;{{ 7 * 7 }}") == 12
    assert re.findall('href="(.*?)"', text) == ["javascript%3Aalert%281%29"]


def test_a_chart_adds_one_script_and_no_other_may_run(tmp_path):
    page = Page("title")
    page.chart(marked_up_chart("'" + MARKUP))
    page.write(tmp_path / "page.html")
    content, _, script = (tmp_path / "page.html").read_text("utf-8").partition("<script>")
    assert re.search("""default-src 'none';.* script-src 'sha256-[^ ]*'">""", content)
    assert re.search("""data-figure='[^'<>]*'><noscript>""", content)
    assert "alert(1)" not in script


@pytest.mark.parametrize("text", [MARKUP, "'<a href=page.html>a</a><b>&amp;</b> $x$"])
def test_every_text_of_a_chart_stays_text(draw, text):
    (svg,) = draw(marked_up_chart(text))
    assert svg.count(f">{html.escape(text, quote=False)}</text>") == 5


def test_cells_and_pictures_are_written_in_full(tmp_path):
    page = Page("title")
    page.table(["a"], [[0.12345, 12345.6, 7, None, math.inf, np.float64(2.5)]])
    page.pictures([(jpeg(np.full((2160, 3840, 3), 200, np.uint8)), "")])
    page.write(tmp_path / "page.html")
    text = (tmp_path / "page.html").read_text("utf-8")
    assert re.findall("<td>(.*?)</td>", text) == ["0.123", "12346", "7", "", "inf", "2.5"]
    data = base64.b64decode(re.search('base64,(.*?)"', text)[1])
    assert cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR).shape == (540, 960, 3)


def test_a_line_meets_its_ticks_and_breaks_where_it_is_not_finite(draw):
    chart = Chart("x", "y")
    chart.line([0, 10, 20, 30, 40], [0, 4, math.inf, math.nan, 2])
    (svg,) = draw(chart)
    x, y = ticks(svg, "x"), ticks(svg, "y")
    assert lines(svg)[0][1:] - lines(svg)[0][0] == pytest.approx(
        np.array([[x["10"] - x["0"], y["4"] - y["0"]]]), abs=0.1
    )
    assert y["4"] < y["0"]
    (lone,) = re.findall(r'class="point" transform="translate\((.*?),(.*?)\)', svg)
    assert np.array(lone, float) - lines(svg)[0][0] == pytest.approx(
        [x["40"] - x["0"], y["2"] - y["0"]], abs=0.1
    )


def test_a_map_has_one_scale(draw):
    chart = Chart("x", "y", to_scale=True)
    chart.polygon([0, 5, 5, 0], [0, 0, 5, 5])
    (corners,) = lines(*draw(chart))
    assert np.ptp(corners[:, 0]) == pytest.approx(np.ptp(corners[:, 1]), abs=0.2)


def test_any_values_give_a_scale(draw):
    charts = []
    for values in ([], [math.nan], [3.0], [3.0, 3.0], [0.0, 1e-9], [-1e12, 1e12]):
        charts.append(chart := Chart("x", "y"))
        chart.dots(values, values)
        chart.band(values, values, values)
    for svg in draw(*charts):
        assert 2 <= len(ticks(svg, "x")) <= 12
        assert "NaN" not in svg
