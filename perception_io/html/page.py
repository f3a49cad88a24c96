"""One HTML file that needs no network. All text is escaped."""

import base64
import hashlib
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from importlib import resources
from pathlib import Path, PurePath
from typing import Any, NamedTuple
from urllib.parse import quote

import cv2
import jinja2
import numpy as np

from perception_io.html.chart import Chart

PICTURE_WIDTH = 960


class Link(NamedTuple):
    """A table cell that leads to a file, given relative to the page."""

    text: str
    path: PurePath | str

    @property
    def href(self) -> str:
        return quote(PurePath(self.path).as_posix(), errors="surrogateescape")


def jpeg(pixels: np.ndarray) -> bytes:
    """A grey or BGR picture, no larger than a page shows it."""
    scale = PICTURE_WIDTH / max(pixels.shape[:2])
    if scale < 1:
        size = [max(round(side * scale), 1) for side in pixels.shape[1::-1]]
        pixels = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if scale < 0.5 else cv2.INTER_LINEAR)
    return cv2.imencode(".jpg", pixels, (cv2.IMWRITE_JPEG_QUALITY, 82))[1].tobytes()


class Page:
    """Blocks appear in the order in which they are added."""

    def __init__(self, title: str, intro: str = "") -> None:
        self._title, self._intro = title, intro
        self._blocks: list[tuple[str, Any]] = []

    def section(self, heading: str, text: str = "") -> None:
        self._blocks.append(("heading", heading))
        if text:
            self.text(text)

    def text(self, paragraph: str) -> None:
        self._blocks.append(("text", paragraph))

    def facts(self, values: Mapping[str, object]) -> None:
        """Headline figures, side by side."""
        self._blocks.append(("facts", values))

    def table(self, columns: Sequence[str], lines: Iterable[Sequence[object]]) -> None:
        """A cell is text, a number, None or a `Link`."""
        self._blocks.append(("table", (columns, list(lines))))

    def chart(self, chart: Chart) -> None:
        self._blocks.append(("chart", chart.figure()))

    def pictures(self, captioned: Iterable[tuple[bytes, str]]) -> None:
        """A grid of pictures from `jpeg`."""
        encoded = [(base64.b64encode(data).decode(), caption) for data, caption in captioned]
        self._blocks.append(("pictures", encoded))

    def write(self, path: Path) -> None:
        script = _chart_script() if any(kind == "chart" for kind, _ in self._blocks) else None
        html = _template().render(title=self._title, intro=self._intro, blocks=self._blocks, script=script)
        path.write_text(html, "utf-8", errors="replace")


@cache
def _chart_script() -> dict[str, str]:
    """The page's security policy names its digest, so that no other script can run."""
    files = resources.files("plotly") / "package_data/plotly.min.js", Path(__file__).with_name("charts.js")
    code = "\n".join(file.read_text("utf-8") for file in files)
    digest = base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()
    return {"code": code, "digest": f"sha256-{digest}"}


@cache
def _template() -> jinja2.Template:
    source = Path(__file__).with_suffix(".html").read_text("utf-8")
    return jinja2.Template(source, autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
