import cmath

import cv2
import numpy as np
from hypothesis import given
from hypothesis.strategies import floats, just, tuples
from pytest import approx

from crosswalk_tracker.core.outline import corridor_contact, first_contact, parallelogram, shape_of

SHAPES = tuples(
    floats(-5, 30), floats(-8, 8), floats(-3, 3), floats(-0.6, 0.6), floats(3, 20), floats(2, 6)
).map(lambda shape: (*shape[:3], shape[2] + shape[3], *shape[4:]))


@given(SHAPES, just(0.0) | floats(-0.05, 0.05), floats(0, 4), floats(-1, 1))
def test_first_contact_agrees_with_driving_the_arc_in_small_steps(shape, curvature, front_m, side_m):
    outline, start_m = parallelogram(*shape), complex(front_m, side_m)
    corners = np.float32([(corner.real, corner.imag) for corner in outline])

    def inside_m(driven_m):
        turn_rad = curvature * driven_m
        chord_m = cmath.rect(driven_m * np.sinc(turn_rad / 2 / np.pi), turn_rad / 2)
        at = chord_m + start_m * cmath.rect(1, turn_rad)
        return cv2.pointPolygonTest(corners, (at.real, at.imag), True)

    contact = first_contact(outline, start_m, curvature)
    free_m = min(contact.distance_m if contact else 60, np.pi / 2 / max(abs(curvature), 0.01))
    assert all(inside_m(driven_m) < 0.01 for driven_m in np.arange(0, free_m, 0.2))
    assert contact is None or inside_m(contact.distance_m) > -0.01


@given(SHAPES)
def test_an_outline_gives_back_its_shape(shape):
    outline = parallelogram(*shape)
    assert parallelogram(*shape_of(outline)) == approx(outline)


def test_a_corner_of_the_bumper_meets_a_skewed_edge_first():
    outline = parallelogram(20, 0, np.pi / 4, 0, 12, 3)
    assert first_contact(outline, 3 + 0j).distance_m == approx(17)
    assert corridor_contact(outline, 3, 2, 0).distance_m == approx(16)
