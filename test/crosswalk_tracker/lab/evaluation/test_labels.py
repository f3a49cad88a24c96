import numpy as np
import pytest

from crosswalk_tracker.lab.evaluation.labels import Label, judge, read_labels
from perception_io.errors import InputError


def box(left, right):
    return [(left, 10), (right, 10), (right, 30), (left, 30)]


@pytest.mark.parametrize(
    ("spans", "right", "found"),
    [
        ([(0, 100)], [True], True),
        ([(0, 20)], [True], False),
        ([(0, 20), (0, 20)], [True, True], False),
        ([(0, 20), (50, 70)], [True, True], True),
        ([(60, 190)], [None], False),
        ([(180, 290)], [False], False),
    ],
)
def test_verdict(spans, right, found):
    label = Label(crosswalks=[box(0, 100)], ignore=[box(100, 200)])
    verdict = judge([np.array(box(*span)) for span in spans], label, (40, 300))
    assert (verdict.right, verdict.found) == (right, [found])


def test_nothing_is_false_where_labels_may_omit_a_crossing():
    label = Label(crosswalks=[box(0, 100)], stripes=[])
    assert judge([np.array(box(200, 290))], label, (40, 300)).right == [None]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("{", "JSON"), ("{}", "no image"), ('{"a.png": {"crosswalks": [[[0, 0]]]}}', "a.png.crosswalks.0")],
)
def test_bad_labels(tmp_path, text, cause):
    (tmp_path / "labels.json").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_labels([tmp_path])
