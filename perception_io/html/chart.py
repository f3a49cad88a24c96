"""Charts for a `Page`, which the browser draws with plotly.js.

Figures are plain dicts (https://plotly.com/javascript/reference/): building them with
`plotly.graph_objects`, or drawing them with Matplotlib, would add a tenth to the run of a short drive.
"""

import html
import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

BLUE, ORANGE, GREEN, RED, PURPLE, GREY = "#2f7ed8", "#e8871e", "#2ca25f", "#d64550", "#8e6bbf", "#8a919a"
PALETTE = (BLUE, ORANGE, GREEN, PURPLE, RED, "#17a5b3", "#a6761d", "#d36fb0")
LANE_PX, AXIS_AND_LEGEND_PX = 30, 80


@dataclass
class Chart:
    """Series with one label share a colour and a legend entry. Values that are not finite leave gaps."""

    x_label: str
    y_label: str = ""
    height: int = 330
    x_range: tuple[float, float] | None = None
    y_range: tuple[float, float] | None = None
    lanes: Sequence[str] = ()
    """Names for the lanes of `bars`, from the top, in place of a y scale and of `height`."""
    to_scale: bool = False
    """Give both axes the same scale, as on a map."""
    _traces: list[dict[str, object]] = field(default_factory=list, init=False)
    _notes: list[dict[str, object]] = field(default_factory=list, init=False)
    _colours: dict[str, str] = field(default_factory=dict, init=False)

    def line(self, x: ArrayLike, y: ArrayLike, label: str = "", colour: str = "") -> None:
        self._add(x, y, label, colour, mode="lines")
        drawn = np.pad(np.isfinite(np.add(x, y)), 1)
        alone = drawn[1:-1] & ~drawn[:-2] & ~drawn[2:]  # A point between two gaps would be invisible.
        self.dots(np.compress(alone, x), np.compress(alone, y), label, colour)

    def dots(self, x: ArrayLike, y: ArrayLike, label: str = "", colour: str = "") -> None:
        self._add(x, y, label, colour, mode="markers", opacity=0.75)

    def polygon(self, x: ArrayLike, y: ArrayLike, label: str = "", colour: str = "") -> None:
        self._add(
            np.r_[x, np.ravel(x)[0]], np.r_[y, np.ravel(y)[0]], label, colour, mode="lines", fill="toself"
        )

    def band(self, x: ArrayLike, low: ArrayLike, high: ArrayLike, label: str = "", colour: str = "") -> None:
        """A faint area between two curves."""
        curves = np.array([x, low, high], float)
        edges = np.flatnonzero(np.diff(np.isfinite(curves).all(axis=0), prepend=False, append=False))
        for along, lows, highs in np.split(curves, edges, axis=1)[1::2]:
            outline = np.r_[along, along[::-1]], np.r_[lows, highs[::-1]]
            self._add(*outline, label, colour, mode="none", fill="toself", opacity=0.45, hoverinfo="skip")

    def bars(
        self,
        lane: str,
        starts: ArrayLike,
        ends: ArrayLike,
        label: str = "",
        colour: str = "",
        faint: bool = False,
    ) -> None:
        """Intervals in one lane. Faint ones are taller, so that others can lie on them."""
        lengths, base = np.subtract(ends, starts), _numbers(starts)
        middles = np.full_like(lengths, -self.lanes.index(lane))
        look = {"width": 0.84, "opacity": 0.3} if faint else {"width": 0.52, "opacity": 0.85}
        self._add(lengths, middles, label, colour, type="bar", orientation="h", base=base, **look)

    def note(self, x: float, y: float, text: str) -> None:
        """Text just above a point."""
        self._notes.append({"x": float(x), "y": float(y), "text": _plain(text)})

    def figure(self) -> dict[str, object]:
        """Plotly's `data` and `layout`. What all charts share is in charts.js."""
        x_axis = {"title": {"text": _plain(self.x_label)}, "range": self.x_range}
        y_axis: dict[str, object] = {"title": {"text": _plain(self.y_label)}, "range": self.y_range}
        if self.to_scale:
            y_axis["scaleanchor"] = "x"
        if lanes := len(self.lanes):
            y_axis |= {"range": (0.5 - lanes, 0.5), "tickvals": list(range(0, -lanes, -1))}
            y_axis["ticktext"] = [_plain(lane) for lane in self.lanes]
        height = AXIS_AND_LEGEND_PX + LANE_PX * lanes if lanes else self.height
        layout = {"height": height, "xaxis": x_axis, "yaxis": y_axis, "annotations": self._notes}
        return {"data": self._traces, "layout": layout}

    def _add(self, x: ArrayLike, y: ArrayLike, label: str, colour: str, **look: object) -> None:
        if label or not colour:
            colour = self._colours.setdefault(label, colour or PALETTE[len(self._colours) % len(PALETTE)])
        if np.size(x):
            name = _plain(label)
            is_new = bool(name) and all(trace["name"] != name for trace in self._traces)
            legend = {"name": name, "legendgroup": name, "showlegend": is_new}
            paint = {"marker": {"color": colour, "line": {"color": colour}}, "line": {"color": colour}}
            self._traces.append({"x": _numbers(x), "y": _numbers(y), **legend, **paint, **look})


def _numbers(values: ArrayLike) -> list[float | None]:
    return [float(f"{value:.7g}") if math.isfinite(value) else None for value in np.ravel(values).tolist()]


def _plain(text: str) -> str:
    """Plotly reads tags, links among them, in its labels."""
    return html.escape(text, quote=False)
