import pytest

from crosswalk_tracker.core.observation import CAMERA_STAGES
from crosswalk_tracker.pipeline.settings import CONFIG, load
from crosswalk_tracker.schedule.table import Row
from perception_io.errors import InputError

TRACKER = "t: {task: tracker, period_ms: 5}"
CAMERA = "c: {task: camera, trigger: event}"
FIRST, SECOND, *_, LAST = CAMERA_STAGES


@pytest.fixture
def read(tmp_path):
    def read(*rows):
        path = tmp_path / "schedule.yaml"
        path.write_text(f"schedule: {{{', '.join(rows)}}}")
        return load(schedule=path).schedule

    return read


def test_the_default_is_the_papers_table():
    rows = [(row.task, row.cpu, row.offset_ms, row.period_ms) for row in load().schedule.values()]
    assert rows[:4] == [
        ("camera", 0, 0, 15),
        ("camera", 1, 5, 15),
        ("camera", 2, 10, 15),
        ("tracker", 3, 0, 5),
    ]


@pytest.mark.parametrize("path", sorted(CONFIG.glob("schedule*.yaml")), ids=lambda path: path.name)
def test_every_shipped_table_loads(path):
    assert load(schedule=path).sensor_kinds() == {"camera": "camera", "lidar": "lidar"}


def test_a_file_replaces_the_default_table_whatever_its_letter_case(read):
    table = read(TRACKER, "Front: {Task: Camera, Sensor: Left, Trigger: EVENT, CPU: 1.0}")
    assert table.keys() == {"t", "front"}
    assert table["front"] == Row(task="camera", sensor="left", trigger="event", cpu=1)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([], "no rows"),
        ([CAMERA], "exactly one tracker row, and has 0"),
        ([TRACKER], "a camera or a lidar row"),
        ([TRACKER, "c: {task: radar, period_ms: 5}"], "schedule.c.task.*'camera'"),
        ([TRACKER, "c: {task: camera}"], "give period_ms"),
        ([TRACKER, "c: {task: camera, period: 5}"], "did you mean 'period_ms'"),
        ([TRACKER, "c: {task: camera, period_ms: 0}"], "period_ms.*not 0"),
        ([TRACKER, "c: {task: camera, period_ms: 5, offset_ms: 5}"], "must be below"),
        ([TRACKER, "c: {task: camera, trigger: event, period_ms: 5}"], "event row has no period"),
        ([CAMERA, "t: {task: tracker, trigger: event}"], "tracker needs a period"),
        ([TRACKER, CAMERA, "l: {task: lidar, sensor: camera, trigger: event}"], "both as a camera and"),
        ([TRACKER, "a-b: {task: camera, trigger: event}"], "a name is"),
        ([TRACKER, *(f"c{index}: {{task: lidar, trigger: event}}" for index in range(64))], "limit is 64"),
        ([TRACKER, f"c: {{task: camera, period_ms: 5, stages: [{FIRST}]}}"], f"takes over .* '{SECOND}'"),
        ([TRACKER, CAMERA, f"d: {{task: camera, period_ms: 5, stages: [{LAST}]}}"], "hands over to d"),
        ([TRACKER, f"c: {{task: camera, period_ms: 5, stages: [{SECOND}, {FIRST}]}}"], "follow each other"),
    ],
)
def test_a_bad_table_names_its_fault(read, rows, cause):
    with pytest.raises(InputError, match=cause):
        read(*rows)


def test_a_misspelt_sensor_is_refused():
    with pytest.raises(InputError, match="did you mean 'camera'"):
        load(overrides=["sensors.camra.time_offset_ms=5"])


def test_slots_are_absolute():
    row = Row(task="camera", offset_ms=5, period_ms=15)
    assert [row.next_slot_ns(now) for now in (0, 5_000_000, 5_000_001)] == [5_000_000, 5_000_000, 20_000_000]
