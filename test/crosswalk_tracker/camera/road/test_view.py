import cv2
import numpy as np
import pytest

NOISE = np.random.default_rng(0).normal(0, 1, (540, 960))
GLOW = 70 + 60 * np.exp(-((np.arange(960) - 300) ** 2 + (np.arange(540)[:, None] - 200) ** 2) / 400**2)


@pytest.mark.parametrize(
    ("grey", "reason"),
    [
        (4 + NOISE, "black"),
        (254 + NOISE, "saturated"),
        (GLOW, "covered"),
        (GLOW + 3 * NOISE, "covered"),
        (128 + 40 * NOISE, "covered"),
    ],
)
def test_picture_of_nothing_is_blind(road, grey, reason):
    seen = road.observe(np.clip(grey, 0, 255).astype(np.uint8))
    assert seen.view is None and reason in seen.blind_reason


@pytest.mark.parametrize("grey", [3, 255])
def test_road_without_light_or_in_glare_is_blind(road, grey):
    pixels = road.picture()
    pixels[200:290, ::40] = 120
    pixels[290:] = grey
    assert road.observe(pixels).view is None


def test_bare_road_is_seen(road):
    assert road.observe(road.picture()).view.far_m > 20


def test_a_small_crossing_is_found_wherever_the_view_claims(road):
    view = road.observe(road.picture(road.lanes)).view
    assert view.near_m == pytest.approx(8)
    for near_m in np.linspace(view.near_m, view.far_m, 4):
        assert road.observe(road.picture(road.zebra(near_m, depth_m=3, count=5), paint=130)).detections


def test_view_ends_with_the_headlights(road):
    pixels = road.picture(road.lanes)
    pixels[: road.scanline(14)] = 4
    assert road.observe(pixels).view.far_m == pytest.approx(14, abs=1)


def test_view_ends_at_a_car_but_not_at_a_shadow(road):
    open_road = road.picture(road.lanes)
    shaded, blocked = open_road.copy(), open_road.copy()
    shaded[road.scanline(80) : road.scanline(12)] //= 3
    body = np.repeat(np.array([200, 50, 170, 140, 230, 60, 150, 25, 20], np.uint8), 12)
    blocked[road.scanline(12) - len(body) : road.scanline(12), 420:540] = body[:, None]
    assert road.observe(shaded).view == road.observe(open_road).view
    assert road.observe(blocked).view.far_m == pytest.approx(12, abs=1)


def test_view_shrinks_with_the_picture(road):
    pixels = road.picture(road.lanes)
    assert road.observe(cv2.resize(pixels, (320, 180))).view.far_m < 0.6 * road.observe(pixels).view.far_m


@pytest.mark.parametrize(
    ("rotation", "height_m", "reason"),
    [
        (np.eye(3), 1.5, "body frame"),
        ([[0, 0, 1], [1, 0, 0], [0, 1, 0]], 1.5, "not upright"),
        ([[0, 0, 1], [-1, 0, 0], [0, -1, 0]], 0.0, "height"),
        ([[0, 0.6, 0.8], [-1, 0, 0], [0, -0.8, 0.6]], 1.5, "looks above"),
    ],
)
def test_wrong_mount_gives_a_reason_and_no_distance(road, rotation, height_m, reason):
    mount = np.eye(4)
    mount[:3, :3], mount[2, 3] = rotation, height_m
    seen = road.observe(road.picture(road.zebra(10)), mount=mount)
    assert seen.view is None and not seen.detections and reason in seen.blind_reason
