"""Plots for a `Page`, as inline SVG: importing a plotting library would cost more than a short drive."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

WIDTH = 960
TOP, RIGHT, BOTTOM = 10, 16, 42
BLUE, ORANGE, GREEN, RED, PURPLE, GREY = "#2f7ed8", "#e8871e", "#2ca25f", "#d64550", "#8e6bbf", "#8a919a"
PALETTE = (BLUE, ORANGE, GREEN, PURPLE, RED, "#17a5b3", "#a6761d", "#d36fb0")


class _Mark(NamedTuple):
    style: str
    label: str
    colour: str
    x: np.ndarray
    y: np.ndarray
    """With `x`, points to be joined. One that is not finite lifts the pen."""


@dataclass
class Chart:
    """Marks with one label share a colour and a legend entry. Values that are not finite leave gaps."""

    x_label: str
    y_label: str = ""
    height: int = 300
    x_range: tuple[float, float] | None = None
    y_range: tuple[float, float] | None = None
    lanes: Sequence[str] = ()
    """Names for the rows of `bars`, from the top, in place of a y scale and of `height`."""
    to_scale: bool = False
    """Give both axes the same scale, as on a map."""
    _marks: list[_Mark] = field(default_factory=list, init=False)
    _colours: dict[str, str] = field(default_factory=dict, init=False)
    _notes: list[tuple[float, float, str]] = field(default_factory=list, init=False)

    def line(self, x: ArrayLike, y: ArrayLike, label: str = "", colour: str = "") -> None:
        self._add("line", label, colour, x, y)

    def dots(self, x: ArrayLike, y: ArrayLike, label: str = "", colour: str = "") -> None:
        self._add("dots", label, colour, x, y)

    def polygon(self, x: ArrayLike, y: ArrayLike, label: str = "", colour: str = "") -> None:
        self._add("solid", label, colour, x, y)

    def band(self, x: ArrayLike, low: ArrayLike, high: ArrayLike, label: str = "", colour: str = "") -> None:
        """A faint area between two curves. It does not widen the y scale."""
        along, lows, highs = np.array([x, low, high], float)
        for run in _runs(np.isfinite(lows) & np.isfinite(highs)):
            around = np.r_[along[run], along[run][::-1]], np.r_[lows[run], highs[run][::-1]]
            self._add("faint", label, colour, *around)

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
        middle, half = -self.lanes.index(lane), 0.42 if faint else 0.26
        for start, end in zip(np.ravel(starts), np.ravel(ends), strict=True):
            corners = (start, end, end, start), middle + half * np.array([-1, -1, 1, 1])
            self._add("faint" if faint else "solid", label, colour, *corners)

    def note(self, x: float, y: float, text: str) -> None:
        """Text just above a point."""
        self._notes.append((x, y, text))

    def _add(self, style: str, label: str, colour: str, x: ArrayLike, y: ArrayLike) -> None:
        if label or not colour:
            colour = self._colours.setdefault(label, colour or PALETTE[len(self._colours) % len(PALETTE)])
        self._marks.append(_Mark(style, label, colour, np.asarray(x, float), np.asarray(y, float)))

    def layout(self) -> dict[str, Any]:
        """Everything in pixels, for the page's template."""
        left = max([58, *(20 + 7 * len(lane) for lane in self.lanes)])
        bottom = BOTTOM if self.x_label else BOTTOM // 2
        height = TOP + bottom + 30 * len(self.lanes) if self.lanes else self.height
        across, up = WIDTH - left - RIGHT, height - TOP - bottom
        x_range = self.x_range or _extent([mark.x for mark in self._marks])
        y_range = self.y_range or _extent([mark.y for mark in self._marks if mark.style != "faint"])
        if self.lanes:
            y_range = (0.5 - len(self.lanes), 0.5)
        if self.to_scale:
            unit = max(np.ptp(x_range) / across, np.ptp(y_range) / up)
            x_range, y_range = _inputs(x_range, unit * across), _inputs(y_range, unit * up)

        def column(x: Any) -> Any:
            return np.round((x - x_range[0]) / np.ptp(x_range) * across, 1)

        def row(y: Any) -> Any:
            return np.round((y_range[1] - y) / np.ptp(y_range) * up, 1)

        y_ticks = [(-i, name) for i, name in enumerate(self.lanes)] or _ticks(y_range, up / 45)
        legend = {(mark.label, mark.colour): mark.style for mark in self._marks if mark.label}
        return {
            "size": (WIDTH, height),
            "frame": (left, TOP, across, up),
            "labels": (self.x_label, self.y_label),
            "x_ticks": [(column(x), text) for x, text in _ticks(x_range, across / 80)],
            "y_ticks": [(row(y), text) for y, text in y_ticks],
            "paths": [(m.style, m.colour, _path(m.style, column(m.x), row(m.y))) for m in self._marks],
            "notes": [(column(x), row(y), text) for x, y, text in self._notes],
            "legend": legend,
        }


def _runs(wanted: np.ndarray) -> list[slice]:
    edges = np.flatnonzero(np.diff(wanted, prepend=False, append=False))
    return [slice(start, end) for start, end in edges.reshape(-1, 2)]


def _path(style: str, columns: np.ndarray, rows: np.ndarray) -> str:
    """SVG path data. A stroke of no length shows as a dot, so a lone point of a line is not lost."""
    points = [f"{x:g} {y:g}" for x, y in zip(columns.tolist(), rows.tolist(), strict=True)]
    joint, end = ("h0M" if style == "dots" else " "), ("z" if style in ("solid", "faint") else "h0")
    return "".join(f"M{joint.join(points[run])}{end}" for run in _runs(np.isfinite(columns + rows)))


def _extent(arrays: list[np.ndarray]) -> tuple[float, float]:
    values = np.concatenate([[], *arrays])
    values = values[np.isfinite(values)]
    extent = (values.min(), values.max()) if values.size else (0.5, 0.5)
    return _inputs(extent, 1.06 * np.ptp(extent) or 1.0)


def _inputs(extent: tuple[float, float], size: float) -> tuple[float, float]:
    return (sum(extent) - size) / 2, (sum(extent) + size) / 2


def _ticks(extent: tuple[float, float], most: float) -> list[tuple[float, str]]:
    """Multiples of 1, 2 or 5 times a power of ten."""
    least_step = (extent[1] - extent[0]) / most
    power = 10.0 ** math.floor(math.log10(least_step))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least_step)
    multiples = range(math.ceil(extent[0] / step), math.floor(extent[1] / step) + 1)
    return [(step * multiple, f"{step * multiple:g}") for multiple in multiples]
