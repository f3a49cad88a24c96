import pytest
from typer.testing import CliRunner

from crosswalk_tracker.cli import app
from crosswalk_tracker.lab.simulation.spec import DriveSpec
from perception_io.errors import InputError
from perception_io.recordings.bags import Bag
from perception_io.settings.parameters import load_settings


def generate(out, *words):
    brief = ["--set", "duration_s=0.1", "--set", "width=160", "--set", "height=120"]
    CliRunner().invoke(app, ["generate", "--out", str(out), *brief, *words], catch_exceptions=False)


def test_settings_override_the_varied_conditions_and_a_generated_drive_is_replaced(tmp_path):
    generate(tmp_path)
    generate(tmp_path, "--varied", "--seed", "3", "--set", "lidar_hz=0", "--set", "crossings_m=[40,70]")
    with Bag(tmp_path) as bag:
        assert "/lidar/points" not in bag.topics
    spec = load_settings(DriveSpec, [tmp_path / "generated.yaml"])
    assert (spec.crossings_m, spec.wear) == ((40, 70), DriveSpec.varied(3).wear)


def test_a_real_recording_is_never_overwritten(tmp_path):
    (tmp_path / "metadata.yaml").write_text("mine")
    with pytest.raises(InputError, match="not generated"):
        generate(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(("setting", "says"), [("sped_kmh=3", "speed_kmh"), ("beams=4", "beams")])
def test_a_bad_setting_is_named(tmp_path, setting, says):
    with pytest.raises(InputError, match=says):
        generate(tmp_path / "drive", "--set", setting)
    assert not (tmp_path / "drive").exists()
