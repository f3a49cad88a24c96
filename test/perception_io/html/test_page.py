import base64
import math
import re

import cv2
import numpy as np
import pytest

from perception_io.html.chart import Chart
from perception_io.html.page import Link, Page, jpeg

MARKUP = '"><script>alert(1)</script>{{ 7 * 7 }}'


def test_every_text_stays_text(tmp_path):
    chart = Chart(MARKUP, MARKUP, lanes=[MARKUP])
    chart.bars(MARKUP, [0], [1], MARKUP)
    chart.note(0, 0, MARKUP)
    page = Page(MARKUP, MARKUP)
    page.section(MARKUP, MARKUP)
    page.facts({MARKUP: MARKUP})
    page.table([MARKUP], [[MARKUP], [Link(MARKUP, "javascript:alert(1)")], ["name\udcff"]])
    page.chart(chart)
    page.pictures([(jpeg(np.zeros((4, 4), np.uint8)), MARKUP)])
    page.write(tmp_path / "page.html")
    html = (tmp_path / "page.html").read_text("utf-8")
    assert "<script" not in html
    assert html.count("&#34;&gt;&lt;script&gt;alert(1)&lt;/script&gt;{{ 7 * 7 }}") == 19
    assert re.findall('href="(.*?)"', html) == ["javascript%3Aalert%281%29"]


def test_cells_and_pictures_are_written_in_full(tmp_path):
    page = Page("title")
    page.table(["a"], [[0.12345, 12345.6, 7, None, math.inf, np.float64(2.5)]])
    page.pictures([(jpeg(np.full((2160, 3840, 3), 200, np.uint8)), "")])
    page.write(tmp_path / "page.html")
    html = (tmp_path / "page.html").read_text("utf-8")
    assert re.findall("<td>(.*?)</td>", html) == ["0.123", "12346", "7", "", "inf", "2.5"]
    data = base64.b64decode(re.search('base64,(.*?)"', html)[1])
    assert cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR).shape == (540, 960, 3)


def test_a_line_meets_its_ticks_and_breaks_where_it_is_not_finite():
    chart = Chart("x", "y")
    chart.line([0, 10, 20, 30, 40], [0, 4, math.inf, math.nan, 2])
    layout = chart.layout()
    x, y = ({text: f"{at:g}" for at, text in layout[ticks]} for ticks in ("x_ticks", "y_ticks"))
    assert layout["paths"][0][2] == f"M{x['0']} {y['0']} {x['10']} {y['4']}h0M{x['40']} {y['2']}h0"
    assert float(y["4"]) < float(y["0"])


def test_a_map_has_one_scale():
    chart = Chart("x", "y", to_scale=True)
    chart.polygon([0, 5, 5, 0], [0, 0, 5, 5])
    corners = np.array(chart.layout()["paths"][0][2].strip("Mz").split(), float).reshape(4, 2)
    assert np.ptp(corners[:, 0]) == pytest.approx(np.ptp(corners[:, 1]), abs=0.2)


@pytest.mark.parametrize("values", [[], [math.nan], [3.0], [3.0, 3.0], [0.0, 1e-9], [-1e12, 1e12]])
def test_any_values_give_a_scale(values):
    chart = Chart("x", "y")
    chart.dots(values, values)
    chart.band(values, values, values)
    layout = chart.layout()
    assert 2 <= len(layout["x_ticks"]) <= 12
    assert "nan" not in str(layout)
