import pickle

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crosswalk_tracker.camera import detector
from crosswalk_tracker.camera.settings import CameraSettings
from perception_io.messages.readings import Frame


def test_outline_needs_no_calibration(road):
    (found,) = road.crosswalks(road.picture(road.zebra(10)))
    assert len(found.places) == 8
    assert found.polygon_px.min(axis=0) == pytest.approx((479.5 - 80 * 3.75, road.scanline(14)), abs=4)
    assert found.polygon_px.max(axis=0) == pytest.approx((479.5 + 80 * 3.75, road.scanline(10)), abs=4)


@pytest.mark.parametrize(
    "shape",
    [
        {"stripe_m": 0.3, "period_m": 0.6, "count": 12},
        {"stripe_m": 0.75, "period_m": 1.5, "count": 5},
        {"stripe_m": 0.4, "period_m": 1.5, "count": 6},
        {"depth_m": 1.8},
        {"count": 3},
        {"skew_deg": 30},
        {"turn_deg": -35},
    ],
    ids=str,
)
def test_finds_every_kind_of_zebra(road, shape):
    assert len(road.observe(road.picture(road.zebra(11, **shape))).detections) == 1


def jpeg(pixels, quality):
    return cv2.imdecode(cv2.imencode(".jpg", pixels, (cv2.IMWRITE_JPEG_QUALITY, quality))[1], 0)


CHANGES = {
    "dark": lambda grey: grey // 5,
    "faint": lambda grey: grey // 8 + 100,
    "blurred": lambda grey: cv2.GaussianBlur(grey, (0, 0), 2),
    "compressed": lambda grey: jpeg(grey, 10),
    "shadow": lambda grey: np.where(np.tri(*grey.shape, 100, dtype=bool), grey // 3, grey),
    "yellow": lambda grey: np.dstack([np.where(grey > 140, 40, grey), grey, grey]),
    "small": lambda grey: cv2.resize(grey, (320, 180), interpolation=cv2.INTER_AREA),
    "odd": lambda grey: cv2.resize(grey, (1367, 769)),
    "4K": lambda grey: cv2.resize(grey, (3840, 2160)),
}


@pytest.mark.parametrize("change", CHANGES)
def test_same_crossing_in_a_worse_picture(road, change):
    (found,) = road.observe(CHANGES[change](road.picture(road.zebra(10)))).detections
    assert found.x_m == pytest.approx(10, abs=0.3)


def test_portrait(road):
    assert len(road.crosswalks(road.picture(road.zebra(14))[:, 310:650])) == 1


def test_parts_beside_a_car_are_one_crossing(road):
    pixels = road.picture(road.zebra(14, count=13))
    pixels[250 : road.scanline(9), 400:560] = 35
    (found,) = road.observe(pixels).detections
    assert (found.x_m, found.width_m) == pytest.approx((14, 12.5), abs=0.4)


def test_two_crossings(road):
    found = road.observe(road.picture(road.zebra(7), road.zebra(17, depth_m=5))).detections
    assert sorted(each.x_m for each in found) == pytest.approx([7, 17], abs=0.3)


DECOYS = {
    "dashes": lambda x, y: ((y + 1.75) % 3.5 < 0.15) & (x % 9 < 3),
    "arrows between lines": lambda x, y: (
        (x > 8)
        & (
            (np.abs(y % 3.5 - 1.75) < 0.08)
            | ((x < 14) & (np.abs((y + 1.75) % 3.5 - 1.75) < np.where(x < 12, 0.1, 0.2 * (14 - x))))
        )
    ),
    "blocks": lambda x, y: (np.abs(x - 7) < 0.25) & (y % 1 < 0.5),
    "teeth": lambda x, y: (x > 6) & (x < 6.7) & (np.abs(y % 1 - 0.5) < 0.4 * (x - 6)),
    "hatching": lambda x, y: (
        (x > 6) & (x < 20) & (np.abs(y) < 1.4) & (((x + y) % 1.6 < 0.6) | (np.abs(y) > 1.26))
    ),
    "light through a railing": lambda x, y: (x > 6) & (x < 8) & (y % 0.15 < 0.1),
    "parking bays": lambda x, y: (x > 8) & (x < 13) & (y % 2.4 < 0.12),
}


@pytest.mark.parametrize("decoy", DECOYS)
def test_other_markings_are_no_crossing(road, decoy):
    seen = road.observe(road.picture(DECOYS[decoy]))
    assert seen.view and not seen.detections


def test_fence_bonnet_rack_and_wiper_are_no_crossing(road):
    pixels = road.picture(road.lanes)
    for u in range(200, 760, 50):
        pixels[300:380, u : u + 25] = 220
    cv2.ellipse(pixels, (480, 560), (520, 110), 0, 0, 360, 40, cv2.FILLED)
    for u in range(-2, 3):
        cv2.line(pixels, (480 + 45 * u, 440), (480 + 130 * u, 540), 150, 9)
    cv2.line(pixels, (100, 540), (420, 150), 15, 24)
    assert not road.crosswalks(pixels)


def test_stages_can_run_in_other_processes(road):
    pixels = cv2.cvtColor(road.picture(road.zebra(12)), cv2.COLOR_GRAY2BGR)
    pixels.flags.writeable = False
    work = road.start(pixels)
    for stage in detector.STAGES:
        sent = pickle.dumps(stage(work))
        assert len(sent) < pixels.nbytes / 4
        work = pickle.loads(sent)
    assert work.observation().detections
    assert work.observation() == road.observe(pixels)


def test_no_calibration_is_never_clear(road):
    work = detector.start("camera", Frame(0, "", road.picture(road.lanes)), CameraSettings())
    seen = detector.finish(work).observation()
    assert seen.view is None and "calibration" in seen.blind_reason


@given(
    st.integers(1, 300),
    st.sampled_from([1, 2, 5, 6, 7, 33, 640, 1281]),
    st.integers(1, 12),
    st.integers(0, 99),
)
def test_any_picture_gives_finite_outlines(height, width, cell, seed):
    cells = np.random.default_rng(seed).integers(
        2, size=(height // cell + 1, width // cell + 1), dtype=np.uint8
    )
    pixels = cv2.resize(255 * cells, (width, height), interpolation=cv2.INTER_NEAREST)
    work = detector.finish(detector.start("", Frame(0, "", pixels), CameraSettings(min_score=0)))
    assert all(np.isfinite(found.polygon_px).all() and 0 <= found.score <= 1 for found in work.crosswalks)
