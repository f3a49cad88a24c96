import re

from typer.testing import CliRunner

from spvnas_pipeline.bench.inputs import street_scan
from spvnas_pipeline.cli import app


def test_bench_reports_each_precision_by_stage(tmp_path):
    street_scan(0, 16, 200).tofile(tmp_path / "scan.bin")
    arguments = ["bench", str(tmp_path / "scan.bin"), "--cr", "0.125", "--no-peers"]
    report = CliRunner().invoke(app, [*arguments, "--device", "cpu"], catch_exceptions=False).stdout
    assert "3,200 points" in report and "GMAC" in report and "peak memory" in report
    assert re.findall(r"^(fp32|auto).* [\d.]+ +\d+%(?: +[\d.]+){5}$", report, re.MULTILINE) == [
        "fp32",
        "auto",
    ]
