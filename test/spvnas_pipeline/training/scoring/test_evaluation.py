import json

import numpy as np
import pytest
from typer.testing import CliRunner

from spvnas_pipeline.cli import app
from spvnas_pipeline.training.class_map import IGNORED
from spvnas_pipeline.training.scoring.metrics import Confusion


def test_iou_follows_the_benchmarks_definition():
    confusion = Confusion(["a", "b", "absent"])
    near, far = np.full((4, 3), 1.0), np.full((3, 3), 20.0)
    confusion.add(near, np.array([0, 0, 1, IGNORED]), np.array([0, 1, 1, 0]))
    confusion.add(far, np.array([0, 1, 1]), np.array([0, IGNORED, 1]))
    # The ignored point is no false alarm for a; the point left unlabelled is a miss for b.
    np.testing.assert_allclose(confusion.iou(), [200 / 3, 50, 0])
    assert confusion.means() == pytest.approx({"all classes": 350 / 9, "classes present": 350 / 6})
    np.testing.assert_allclose([confusion.iou(0), confusion.iou(3)], [[50, 50, 0], [100, 50, 0]])


def test_the_command_scores_only_the_validation_sequence(streets, tmp_path):
    result = CliRunner().invoke(app, ["evaluate", str(streets), "--out", str(tmp_path / "scores")])
    assert result.exit_code == 0, result.output
    scores = json.loads((tmp_path / "scores/scores.json").read_text())
    assert np.sum(scores["confusion"]) == 0.97 * 3000
    road = next(line.split() for line in result.stdout.splitlines() if line.startswith("road"))
    assert road[1:3] == ["1500", f"{scores['iou']['road']:.1f}"]
    assert "data-figure=" in (tmp_path / "scores/scores.html").read_text()
