"""`report.html`."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from crosswalk_tracker.report import figures
from crosswalk_tracker.report.collector import Collector
from crosswalk_tracker.report.route import MAX_CROSSINGS
from perception_io.html.page import Page, jpeg


def write_report(
    path: Path,
    run: Collector,
    title: str,
    findings: Sequence[Sequence[str]] = (),
    problems: Iterable[str] = (),
    live: bool = False,
) -> None:
    """`findings` are the preflight's, and `problems` whatever else went wrong."""
    page = Page(title, "Recorded from the live nodes." if live else "Played on the virtual clock.")
    if run.states:
        _distance(page, run)
        _birds_eye(page, run)
    _pictures(page, run)
    _sensors(page, run)
    timing = "as the nodes measured them" if live else "with the execution times that the table states"
    page.section("Schedule", f"The table's slots, and the executions of its rows, {timing}.")
    page.chart(figures.schedule_chart(run.settings.schedule, run.executions))

    page.section("Preflight", "" if findings else "No findings.")
    if findings:
        page.table(("Level", "Subject", "Finding", "Fix"), findings)
    troubles = dict.fromkeys([*problems, *run.notes])
    if troubles:
        page.section("Problems during the run")
        page.table(("Problem",), ([trouble] for trouble in troubles))
    page.write(path)


def _distance(page: Page, run: Collector) -> None:
    found, ticks = len(run.route.crossings), run.states.total()
    page.facts(
        {
            "Duration": f"{run.seconds(run.last_ns):.1f} s",
            "Driven": f"{run.route.driven_m:.0f} m" if run.route.driven_m else "none known",
            "Crossings": f"{found}{' or more' * (found == MAX_CROSSINGS)}",
            "Crossing ahead": f"{(run.states['crossing'] + run.states['on_crossing']) / ticks:.0%}",
            "Clear": f"{run.states['clear'] / ticks:.0%}",
            "Blind": f"{run.states['blind'] / ticks:.1%}",
        }
    )
    page.section("Distance", "To the near edge of the first confirmed crossing. Dots are single detections.")
    for chart in figures.distance_charts(run):
        page.chart(chart)


def _birds_eye(page: Page, run: Collector) -> None:
    route, names = run.route, run.settings.tracked_sensors()
    if not route.driven_m:
        text = "With no motion known, each crossing is drawn where it was first confirmed."
    elif route.unknown_s > 1:
        text = f"By dead reckoning, which leaves out {route.unknown_s:.0f} s without odometry."
    else:
        text = "By dead reckoning from the odometry."
    page.section("Bird's-eye view", text)
    page.chart(figures.birds_eye_chart(route))
    rows = [
        (
            track_id,
            f"{run.seconds(found.first_ns):.2f}",
            found.first_range_m,
            float(found.track["width_m"]),
            float(found.track["depth_m"]),
            ", ".join(name for bit, name in enumerate(names) if int(found.track["sensors"]) >> bit & 1),
        )
        for track_id, found in route.crossings.items()
    ]
    if rows:
        page.table(("Track", "Confirmed at, s", "From, m", "Width, m", "Depth, m", "Seen by"), rows)


def _pictures(page: Page, run: Collector) -> None:
    if run.overlays:
        page.section("Camera overlays", "What the detector found in single frames.")
    for sensor, overlays in sorted(run.overlays.items()):
        page.pictures(
            (jpeg(each.draw()), f"{sensor} at {run.seconds(each.stamp_ns):.2f} s") for each in overlays
        )
    if run.points:
        stamp_ns, xyz, rgb = run.points
        page.section("Segmented points", "From above and behind the vehicle, in the model's class colours.")
        caption = f"{len(xyz):,} points at {run.seconds(stamp_ns):.2f} s"
        page.pictures([(jpeg(figures.cloud_picture(xyz, rgb)), caption)])


def _sensors(page: Page, run: Collector) -> None:
    page.section("Sensors")
    page.table(
        ("Sensor", "Topic", "Frames processed", "With a crossing", "Blind"),
        (
            (
                name,
                run.settings.sensor(name).topic,
                count,
                run.frames_with_crossing[name],
                run.frames_blind[name],
            )
            for name, count in sorted(run.frames_seen.items())
        ),
    )
