import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax

from perception_io.errors import InputError
from spvnas_pipeline import Segmenter
from spvnas_pipeline.bench.inputs import street_scan

NO_MEASUREMENTS = [[np.nan, 1, 1, 0], [1, -np.inf, 1, 0], [0, 0, 0, 0], [4000, 2, 1, 0], [1, 1, 1e300, 0]]


@pytest.fixture(scope="module", params=["bundled", "random"])
def segmenter(request, odd_model):
    return Segmenter(None if request.param == "bundled" else odd_model, device="cpu")


@pytest.fixture(scope="module")
def points():
    return street_scan(0, 32, 400)


@pytest.mark.parametrize(
    ("precision", "tolerance"), [("fp32", 1e-5), ("int16", 1e-3), ("bf16", 0.02), ("int8", 0.05)]
)
def test_each_precision_follows_the_reference(odd_model, points, precision, tolerance):
    expected = Segmenter(odd_model, device="cpu", backend="reference").logits(points)
    logits = Segmenter(odd_model, precision, "cpu").logits(points)
    assert logits.dtype == np.float32
    assert np.linalg.norm(logits - expected) < tolerance * np.linalg.norm(expected)


def test_automatic_precision_keeps_the_labels(segmenter, points):
    assert (segmenter.predict(points) == Segmenter(segmenter.model, "fp32").predict(points)).mean() > 0.998


def test_automatic_precision_keeps_the_labels_of_real_scans(data):
    automatic, exact = Segmenter(device="cpu"), Segmenter(precision="fp32", device="cpu")
    for path in (data / "semantickitti/sequences/08/velodyne").glob("*.bin"):
        points = np.fromfile(path, np.float32).reshape(-1, 4)
        assert (automatic.predict(points) == exact.predict(points)).mean() > 0.998


def test_automatic_precision_keeps_the_labels_when_channels_differ_wildly_in_scale(odd_model, points):
    weights, random = dict(odd_model.weights), np.random.default_rng(0)
    for name in [name.removesuffix(".first.kernel") for name in weights if name.endswith(".first.kernel")]:
        gain = 10 ** random.uniform(-2, 2, len(weights[f"{name}.first.bias"])).astype(np.float32)
        for part, factor in (
            ("first.weight", gain),
            ("first.bias", gain),
            ("second.kernel", 1 / gain[:, None]),
        ):
            weights[f"{name}.{part}"] = weights[f"{name}.{part}"] * factor
    labels = Segmenter(replace(odd_model, weights=weights), device="cpu").predict(points)
    assert (labels == Segmenter(odd_model, "fp32").predict(points)).mean() > 0.998


def test_labels_confidence_and_colours_follow_the_logits(segmenter, points):
    (labels, confidence), logits = segmenter.segment(points), segmenter.logits(points)
    winners = [segmenter.model.classes[index] for index in logits.argmax(1)]
    assert labels.dtype == np.uint32 and labels.tolist() == [winner.raw_ids[0] for winner in winners]
    assert segmenter.colours(labels).tolist() == [winner.colour for winner in winners]
    np.testing.assert_allclose(confidence, softmax(logits, 1).max(1), atol=1e-3)


def test_points_that_are_no_measurement_keep_their_place_and_change_nothing(segmenter, points):
    places = [0, 7, 7, 500, len(points)]
    labels, confidence = segmenter.segment(np.insert(points.astype(float), places, NO_MEASUREMENTS, 0))
    np.testing.assert_array_equal(labels, np.insert(segmenter.predict(points), places, 0))
    np.testing.assert_array_equal(confidence == 0, labels == 0)


@pytest.mark.parametrize("count", [0, 1, 2, 600])
@pytest.mark.parametrize("columns", [3, 4])
def test_no_points_one_point_and_duplicates(segmenter, count, columns):
    points = np.tile([3, 1, -1.5, 0.3][:columns], (count, 1))
    labels, logits = segmenter.predict(points), segmenter.logits(points)
    assert labels.shape == (count,) and labels.all() and len(set(labels)) == min(count, 1)
    assert logits.shape == (count, len(segmenter.raw_ids)) and np.isfinite(logits).all()


def test_a_scan_of_only_misses_is_unlabelled(segmenter):
    assert not segmenter.predict(NO_MEASUREMENTS).any() and not segmenter.logits(NO_MEASUREMENTS).any()


def test_an_absurd_intensity_spoils_nothing(segmenter, points):
    spoilt = points.copy()
    spoilt[100:104, 3] = np.nan, np.inf, 3e38, -3e38
    assert np.isfinite(segmenter.logits(spoilt)).all()
    assert (segmenter.predict(spoilt) == segmenter.predict(points)).mean() > 0.95


def test_layout_threads_and_concurrent_calls_change_nothing(segmenter, points):
    expected, original = Segmenter(segmenter.model, device="cpu", threads=1).logits(points), points.copy()
    layouts = points, np.asfortranarray(points), points.astype(">f8"), np.repeat(points, 2, 0)[::2]
    with ThreadPoolExecutor(4) as pool:
        for logits in pool.map(Segmenter(segmenter.model, device="cpu", threads=3).logits, layouts):
            np.testing.assert_array_equal(logits, expected)
    np.testing.assert_array_equal(points, original)


@pytest.mark.parametrize("points", [np.zeros(4), np.zeros((9, 5)), np.full((2, 4), "x")])
def test_other_arrays_are_refused(segmenter, points):
    with pytest.raises(InputError, match="N x 4 or N x 3"):
        segmenter.predict(points)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"precision": "fp16"}, "unknown precision"),
        ({"device": "gpu"}, "unknown device"),
        ({"backend": "spconv"}, "unknown back end"),
        ({"backend": "reference", "precision": "int8"}, "needs the native back end"),
    ],
)
def test_wrong_options_are_named(odd_model, options, cause):
    with pytest.raises(InputError, match=cause):
        Segmenter(odd_model, **options)


def test_the_cpu_path_does_not_import_torch():
    script = "import sys, spvnas_pipeline as s; s.Segmenter(device='cpu').warm_up(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "numba" in modules and "torch" not in modules
