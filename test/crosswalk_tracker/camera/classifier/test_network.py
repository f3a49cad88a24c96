from pathlib import Path

import pytest

# Version 0.1.0 wrote this with `crosswalk train-camera --scenes 60`, and gave the scores below.
RELEASED = Path(__file__).parents[2] / "released/0.1.0/camera_classifier.json"


@pytest.mark.parametrize(
    ("shape", "score"),
    [
        ({"near_m": 10}, 0.998736),
        ({"near_m": 20, "count": 4}, 0.997783),
        ({"near_m": 8, "skew_deg": 25}, 0.998739),
        ({"near_m": 12, "depth_m": 2, "count": 3}, 0.997689),
    ],
    ids=str,
)
def test_released_classifier_gives_the_released_scores(road, shape, score):
    """The bundled weights score each of these at least 0.001 lower."""
    (found,) = road.observe(road.picture(road.zebra(**shape)), check=RELEASED).detections
    assert found.score == pytest.approx(score, abs=2e-5)
