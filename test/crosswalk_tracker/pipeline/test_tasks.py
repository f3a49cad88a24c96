import numpy as np

from crosswalk_tracker.pipeline.settings import load
from crosswalk_tracker.pipeline.state import VehicleState
from crosswalk_tracker.pipeline.tasks import make_task
from crosswalk_tracker.schedule.table import Row
from perception_io.messages.conversion import build, header, image
from perception_io.messages.topics import IMAGE


def message(ms, pixels):
    return build(IMAGE, {"header": header(ms * 10**6, "camera"), **image(pixels)})


def test_a_picture_that_repeats_for_half_a_second_is_frozen():
    first, second = np.random.default_rng(0).integers(256, size=(2, 48, 64, 3), dtype=np.uint8)
    task = make_task(Row.on_arrival("camera", "camera"), VehicleState(load()))
    shown = [(0, first), (100, first), (600, first), (700, second), (1300, second), (0, second)]
    flags = ["frozen" in task.run(message(*frame)).observation.blind_reason for frame in shown]
    assert flags == [False, False, True, False, True, False]


def test_why_a_camera_is_blind_passes_through_the_stages():
    state = VehicleState(load())
    early = Row.on_arrival("camera", "camera", stages=["reduce", "find_segments", "pair_edges"])
    late = Row.on_arrival("camera", "camera", stages=["group_stripes", "check_groups", "locate"])
    handed = make_task(early, state).run(message(5, np.zeros((48, 64), np.uint8)))
    assert handed.observation is None and list(handed.stage_ms) == ["decode", *early.stages]
    seen = make_task(late, state).run(handed.work).observation
    assert (seen.stamp_ns, seen.view) == (5_000_000, None) and "no CameraInfo" in seen.blind_reason
