import pytest
from pydantic import Field

from perception_io.errors import InputError
from perception_io.settings.group import Group
from perception_io.settings.parameters import dump_settings, flatten, load_settings


class Filter(Group):
    gate_m: float = Field(1.0, gt=0, description="How near a match must be.")
    count: int = 3


class Example(Group):
    name: str = "left"
    enabled: bool = True
    filter: Filter = Filter()
    rows: dict[str, Filter] = {}  # noqa: RUF012


CLEAN = "/**:\n  ros__parameters:\n    name: Größe\n    enabled: false\n    filter: {gate_m: 5, count: 5}\n"
EXPECTED = Example(name="Größe", enabled=False, filter=Filter(gate_m=5, count=5))


@pytest.fixture
def load(tmp_path):
    def load(*contents, overrides=()):
        paths = [tmp_path / f"{index}.yaml" for index in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_settings(Example, paths, overrides, whole=["rows"])

    return load


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("5", "5.0"),
        CLEAN.replace("5", "'5'"),
        CLEAN.replace("false", "No").replace("gate_m", "Gate_M").replace("ros__", "ROS__"),
        "name: Größe\nenabled: false\nfilter.gate_m: 5\nfilter.count: 5",
    ],
)
def test_files_as_people_save_them_give_the_same_settings(load, saved):
    assert load(saved) == EXPECTED


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "holds no parameters"),
        ("filter: {gate: 2}", "filter: unknown parameter 'gate'; did you mean 'gate_m'"),
        ("filter: {gate_m: -2}", "filter.gate_m: .* greater than 0, not -2"),
        ("filter: {gate_m: .nan}", "finite"),
        ("filter: {count: 2.5}", "filter.count: .*integer"),
        ("name: a\nname: b", "line 2.*duplicate"),
        ("name: a\nNAME: b", "sets name twice"),
        ("filter:\n\tcount: 2", "line 2: not valid YAML"),
        ("filter:\n  count:", "filter.count has no value"),
        ("/tracker:\n  ros__parameters: {name: a}", r"write '/\*\*' for '/tracker'"),
        ("a: &a {b: *a}", "nested"),
        ("name: !!python/object/apply:os.getpid []", "not valid YAML"),
        (b"name: \xe4", "not valid YAML"),
    ],
)
def test_a_bad_file_gets_one_line_with_the_cause(load, content, cause):
    with pytest.raises(InputError, match=cause) as caught:
        load(content)
    assert "\n" not in str(caught.value)


def test_later_sources_win_and_a_whole_group_is_not_mixed(load):
    settings = load("{name: a, rows.x.count: 1}", "rows.y.count: 2", overrides=["rows.y.gate_m=4", "name="])
    assert settings == Example(name="", rows={"y": Filter(gate_m=4, count=2)})


def test_an_override_needs_a_value(load):
    with pytest.raises(InputError, match="key=value"):
        load(overrides=["name"])


@pytest.mark.parametrize("name", ["", "no", "5", "a: b", "Größe"])
def test_dumped_settings_load_back(load, name):
    settings = Example(name=name, rows={"x": Filter(gate_m=1e-7)})
    assert load(dump_settings(settings)) == settings


def test_flatten_gives_dotted_names_with_their_fields():
    found = {name: (value, field) for name, value, field in flatten(Example(rows={"x": Filter(gate_m=2)}))}
    value, field = found["rows.x.gate_m"]
    assert (value, field.description) == (2.0, "How near a match must be.")
