import math

import numpy as np
import pytest

from perception_io.errors import InputError
from perception_io.messages.conversion import build, header, xyz
from perception_io.messages.topics import TF_MESSAGE
from perception_io.messages.transforms import OPTICAL, StaticTransforms, pose_matrix

QUARTER_LEFT = (0, 0, math.sqrt(0.5), math.sqrt(0.5))


def link(parent, child, position=(0, 0, 0), quaternion=(0, 0, 0, 1)):
    transform = {"translation": xyz(position), "rotation": xyz(quaternion)}
    return {"header": header(0, parent), "child_frame_id": child, "transform": transform}


def tree(*messages):
    transforms = StaticTransforms()
    for links in messages:
        transforms.add(build(TF_MESSAGE, {"transforms": links}))
    return transforms


def test_links_spread_over_messages_in_any_order_and_spelling():
    transforms = tree(
        [link("/rack", "lidar ", (1, 0, 0))],
        [link("footprint", "base_link", (0, 0, 0.3)), link("footprint", "/rack", (0, 0, 2), QUARTER_LEFT)],
    )
    np.testing.assert_allclose(
        transforms.lookup("/base_link", "lidar") @ (1, 0, 0, 1), (0, 2, 1.7, 1), atol=1e-12
    )
    np.testing.assert_allclose(
        transforms.lookup("lidar", "base_link") @ (0, 2, 1.7, 1), (1, 0, 0, 1), atol=1e-12
    )


def test_a_later_link_replaces_an_earlier_and_quaternions_are_normalised():
    transforms = tree([link("a", "b", (1, 0, 0))], [link("a", "b", (2, 0, 0), (0, 0, 0.707, 0.707))])
    np.testing.assert_allclose(
        transforms.lookup("a", "b"), pose_matrix((2, 0, 0), (0, 0, math.pi / 2)), atol=1e-12
    )


def test_a_missing_link_is_never_guessed_even_in_a_loop():
    with pytest.raises(InputError, match=r"from 'a' to 'base_link' \(known frames: a, b\)"):
        tree([link("a", "b"), link("b", "a")]).lookup("base_link", "a")


def test_a_bad_link_does_not_cost_the_good_ones():
    transforms = StaticTransforms()
    with pytest.raises(InputError, match="from 'a' to 'b'"):
        transforms.add(
            build(TF_MESSAGE, {"transforms": [link("a", "b", quaternion=(0, 0, 0, 0)), link("a", "c")]})
        )
    assert transforms.frames == {"a", "c"}


def test_the_optical_frame_is_that_of_rep_103():
    np.testing.assert_allclose(pose_matrix((0, 0, 0), (-math.pi / 2, 0, -math.pi / 2)), OPTICAL, atol=1e-12)
