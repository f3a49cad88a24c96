import math
import pickle

import numpy as np
import pytest

from crosswalk_tracker.core.ego import EgoMotion
from crosswalk_tracker.core.observation import Detection, Observation, View
from crosswalk_tracker.pipeline.settings import load
from crosswalk_tracker.report.collector import Collector
from crosswalk_tracker.report.document import write_report
from crosswalk_tracker.report.figures import cloud_picture, schedule_chart
from crosswalk_tracker.tracking.estimate import CONFIRMED, TRACK_FIELDS, Estimate
from perception_io.messages.readings import Motion
from perception_io.ros.diagnostics import Run

START_NS, TICK_NS = 1_800_000_000 * 10**9, 5_000_000


def estimate(tick, state="clear", distance_m=math.inf, tracks=(), notes=()):
    rows = np.zeros(len(tracks), TRACK_FIELDS)
    rows["x"], rows["id"], rows["state"], rows["width_m"], rows["depth_m"] = tracks, 7, CONFIRMED, 8, 4
    return Estimate(
        START_NS + tick * TICK_NS, state, distance_m, distance_m, 0.1, 0.1, 40, None, 0, rows, notes
    )


def test_memory_is_the_same_for_ten_times_the_drive_and_one_blind_tick_survives():
    def collect(ticks):
        run = Collector(load(), EgoMotion())
        seen = (Detection(20, 0, 0, 0, 8, 4, 0.2, 0.2, 0.1, 1),)
        for tick in range(ticks):
            at_ns = START_NS + tick * TICK_NS
            run.add(estimate(tick, *(("blind", math.nan) if tick == 1001 else ()), notes=(str(tick),)))
            run.add(Observation("camera", at_ns, View(2, 40), seen))
            run.add(Run("tracker", at_ns, at_ns + 1000))
        assert [each.state for each in run.estimates].count("blind") == 1
        return len(pickle.dumps([run.estimates, run.detections["camera"], run.executions, run.notes]))

    assert collect(30_000) < 1.2 * collect(4_000)


def test_notes_from_the_start_up_are_left_out():
    run = Collector(load(), EgoMotion())
    for tick in range(200):
        run.add(estimate(tick, notes=("lasting", "passing")[: 2 if tick < 20 else 1]))
    assert list(run.notes) == ["lasting"]


def test_a_crossing_is_mapped_where_it_lies_after_a_turn():
    ego = EgoMotion()
    run = Collector(load(), ego)
    for tick in range(401):  # A quarter of a circle of 10 m to the left.
        velocities = np.array([2.5 * math.pi, 0, 0]), np.array([0, 0, math.pi / 4])
        ego.add(Motion(START_NS + tick * TICK_NS, "", "", *velocities))
        run.add(estimate(tick, tracks=[5.0] * (tick == 400)))
    assert run.route.driven_m == pytest.approx(5 * math.pi, abs=0.01)
    assert run.route.crossings[7].outline_m == pytest.approx([6 + 15j, 14 + 15j, 14 + 19j, 6 + 19j], abs=0.01)


def test_an_execution_on_time_is_drawn_on_its_slot():
    table = load().schedule
    row = table["camera_1"]
    on_time_ns = row.next_slot_ns(START_NS + 123_456_789)
    executions = [("camera_1", on_time_ns, on_time_ns + row.execution_ns)]
    bars = schedule_chart(table, executions).figure()["data"]
    (ran,) = [each for each in bars if each["name"] == "ran"]
    slots = [each for each in bars if each["name"] == "planned slot"]
    assert any(ran["base"][0] in each["base"] and ran["y"][0] == each["y"][0] for each in slots)


def test_points_keep_their_side_and_colour_and_misses_are_skipped():
    xyz = np.array([(10, 5, 0), (10, -5, 0), (math.nan, 0, 0), (-90, 0, 0), (1e9, 1e30, 0)], np.float32)
    picture = cloud_picture(xyz, np.array([0xFF0000, 0x0000FF, 0x00FF00, 0x00FF00, 0x00FF00], np.uint32))
    red, blue = (np.argwhere(picture[..., channel] == 255)[:, 1] for channel in (2, 0))
    assert red.max() < picture.shape[1] / 2 < blue.min()
    assert picture[..., 1].max() < 255


@pytest.mark.parametrize("ticks", [0, 1, 50])
def test_a_run_in_which_nothing_was_seen_still_has_a_report(tmp_path, ticks):
    run = Collector(load(), EgoMotion())
    for tick in range(ticks):
        run.add(estimate(tick, "blind", math.nan))
    write_report(tmp_path / "report.html", run, "empty", problems=["camera is blind"])
    html = (tmp_path / "report.html").read_text("utf-8")
    assert "camera is blind" in html
    assert ("100.0%" in html) == bool(ticks)
