from pathlib import Path

import pytest
import yaml

from crosswalk_tracker.pipeline.settings import load

RELEASED = Path(__file__).parents[1] / "released/0.1.0"


def assert_holds(loaded, saved):
    if not isinstance(saved, dict):
        assert loaded == saved
        return
    for name, value in saved.items():
        assert_holds(loaded[name], value)


@pytest.mark.parametrize(
    ("option", "name"),
    [
        ("params", "config.yaml"),
        ("params", "vehicle.yaml"),
        ("schedule", "schedule_stages.yaml"),
        ("schedule", "schedule_proposed.yaml"),
    ],
)
def test_files_of_the_first_release_load_whole(option, name):
    saved = yaml.safe_load((RELEASED / name).read_text())["/**"]["ros__parameters"]
    settings = load(**{option: RELEASED / name})
    assert_holds(settings.model_dump(mode="json"), saved)
    assert settings.schedule.keys() == saved.get("schedule", load().schedule).keys()
