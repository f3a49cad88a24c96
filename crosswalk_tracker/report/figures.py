"""The report's charts, and its picture of labelled points."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from crosswalk_tracker.report.collector import Collector
from crosswalk_tracker.report.route import Route
from crosswalk_tracker.schedule.table import NS_PER_MS, Table
from perception_io.html.chart import BLUE, GREEN, GREY, ORANGE, PALETTE, RED, Chart

TIMELINE_NS = 120 * NS_PER_MS
"""Longer than a LiDAR's period, and short enough to tell 5 ms slots apart."""
STATE_COLOURS = {"crossing": BLUE, "on_crossing": ORANGE, "clear": GREEN, "blind": RED}

CLOUD_SIZE, CLOUD_FOCAL_PX, CLOUD_BACKGROUND = (1920, 1000), 1500.0, (29, 24, 20)
EYE_M, EYE_TILT_RAD = (-16.0, 0.0, 15.0), math.radians(31)


def distance_charts(run: Collector) -> tuple[Chart, Chart]:
    """The distance beside the detections it came from, and the state on the same time axis."""
    columns = [(e.distance_m, e.path_distance_m, e.sigma_m) for e in run.estimates]
    time_s = run.seconds([estimate.stamp_ns for estimate in run.estimates])
    span_s = (0.0, max(float(time_s.max()), float(run.seconds(run.last_ns)), 0.01))

    chart = Chart("seconds", "metres from the bumper", height=370, x_range=span_s)
    # A line must not join one crossing to the next.
    changes = np.flatnonzero(np.diff([estimate.track_id or 0 for estimate in run.estimates])) + 1
    at_s, distance_m, path_m, sigma_m = np.insert(np.c_[time_s, columns], changes, np.nan, axis=0).T
    chart.band(at_s, distance_m - 2 * sigma_m, distance_m + 2 * sigma_m, "two sigma", BLUE)
    for index, (sensor, detections) in enumerate(sorted(run.detections.items())):
        stamps_ns, ranges_m = zip(*detections, strict=True)
        chart.dots(run.seconds(list(stamps_ns)), ranges_m, sensor, PALETTE[1 + index % (len(PALETTE) - 1)])
    chart.line(at_s, path_m, "path distance", GREY)
    chart.line(at_s, distance_m, "distance", BLUE)
    # The band of a coasting track grows very wide, and must not set the scale.
    shown_m = np.r_[distance_m, path_m, [range_m for each in run.detections.values() for _, range_m in each]]
    if (shown_m := shown_m[np.isfinite(shown_m)]).size:
        margin_m = 0.03 * np.ptp(shown_m) or 0.5
        chart.y_range = (shown_m.min() - margin_m, shown_m.max() + margin_m)

    strip = Chart("", lanes=["state"], x_range=span_s)
    states = np.array([estimate.state for estimate in run.estimates])
    begins = np.flatnonzero(np.r_[True, states[1:] != states[:-1]])
    edges_s = np.r_[time_s[begins], span_s[1]]
    for state, colour in STATE_COLOURS.items():
        chosen = states[begins] == state
        strip.bars("state", edges_s[:-1][chosen], edges_s[1:][chosen], state.replace("_", " "), colour)
    return chart, strip


def birds_eye_chart(route: Route) -> Chart:
    chart = Chart("metres ahead of the start", "metres to its left", to_scale=True)
    for track_id, found in route.crossings.items():
        outline_m = found.outline_m
        chart.polygon(outline_m.real, outline_m.imag, "confirmed crossing", ORANGE)
        chart.note(outline_m.real.mean(), outline_m.imag.max(), str(track_id))
    path_m = np.array([*route.path, route.position_m])
    chart.line(path_m.real, path_m.imag, "path driven", BLUE)
    chart.dots([0], [0], "start", GREEN)
    return chart


def schedule_chart(table: Table, executions: Sequence[tuple[str, int, int]]) -> Chart:
    """The table's slots, and the busiest stretch of `executions`: each a row's name, a start and an end."""
    longest_ns = max(row.period_ns for row in table.values())
    begun_ns = np.sort([start_ns for _, start_ns, _ in executions] or [0])
    origins_ns = np.unique(begun_ns // longest_ns * longest_ns)[::-1]
    counts = begun_ns.searchsorted(origins_ns + TIMELINE_NS) - begun_ns.searchsorted(origins_ns)
    origin_ns = int(origins_ns[counts.argmax()])
    lanes = {name: name if row.cpu is None else f"{name}, CPU {row.cpu}" for name, row in table.items()}
    chart = Chart("milliseconds", lanes=list(lanes.values()), x_range=(0, TIMELINE_NS / NS_PER_MS))
    for name, row in table.items():
        if row.period_ns:
            starts_ns = np.arange(row.next_slot_ns(origin_ns) - origin_ns, TIMELINE_NS, row.period_ns)
            ends_ns = starts_ns + min(row.execution_ns, row.period_ns)
            chart.bars(
                lanes[name], starts_ns / NS_PER_MS, ends_ns / NS_PER_MS, "planned slot", GREY, faint=True
            )
    for name, start_ns, end_ns in executions:
        if end_ns >= origin_ns and start_ns < origin_ns + TIMELINE_NS:
            start_ms, end_ms = (start_ns - origin_ns) / NS_PER_MS, (end_ns - origin_ns) / NS_PER_MS
            chart.bars(lanes[name], start_ms, end_ms, "ran", BLUE)
    return chart


def cloud_picture(xyz: np.ndarray, rgb: np.ndarray) -> np.ndarray:
    """Coloured points as seen from above and behind the vehicle."""
    finite = np.isfinite(xyz).all(axis=1)
    ahead, left, up = (xyz[finite] - EYE_M).T
    cos, sin = math.cos(EYE_TILT_RAD), math.sin(EYE_TILT_RAD)
    depth = ahead * cos - up * sin
    far_first = np.argsort(-depth)[: np.count_nonzero(depth > 1)]
    offsets = np.stack([-left, -ahead * sin - up * cos], axis=1)[far_first] / depth[far_first, None]
    pixels = offsets * CLOUD_FOCAL_PX + np.divide(CLOUD_SIZE, 2)
    inside = ((pixels >= 0) & (pixels < np.subtract(CLOUD_SIZE, 2))).all(axis=1)
    (columns, scanlines), colours = pixels[inside].astype(int).T, rgb[finite][far_first[inside]]
    canvas = np.full((*CLOUD_SIZE[::-1], 4), (*CLOUD_BACKGROUND, 0), np.uint8)
    down, across = np.indices((3, 3)).reshape(2, -1)
    canvas.view("<u4")[scanlines[:, None] + down, columns[:, None] + across, 0] = colours[:, None]
    return cv2.cvtColor(canvas, cv2.COLOR_BGRA2BGR)
