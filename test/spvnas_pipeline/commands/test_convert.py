import numpy as np
from typer.testing import CliRunner

from spvnas_pipeline import Segmenter
from spvnas_pipeline.cli import app


def test_a_converted_model_gives_upstreams_logits(data, tmp_path):
    golden, out = data / "golden/spvnas", tmp_path / "new/spvnas.safetensors"
    assert CliRunner().invoke(app, ["convert", str(golden), "--out", str(out)]).exit_code == 0
    logits = Segmenter(out, "fp32").logits(np.fromfile(golden / "points.bin", np.float32).reshape(-1, 4))
    np.testing.assert_allclose(logits, np.load(golden / "logits.npy"), atol=1e-4, rtol=0)


def test_a_failed_conversion_leaves_the_earlier_file(tmp_path):
    (out := tmp_path / "model.safetensors").write_text("earlier")
    result = CliRunner().invoke(app, ["convert", str(tmp_path / "absent"), "--out", str(out)])
    assert "no such file" in str(result.exception) and out.read_text() == "earlier"
