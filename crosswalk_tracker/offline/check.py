"""The preflight on a recording."""

from pathlib import Path

from crosswalk_tracker.pipeline.retiming import timed_records
from crosswalk_tracker.pipeline.settings import Settings
from crosswalk_tracker.pipeline.topics import input_topics
from crosswalk_tracker.preflight.checker import check_records
from crosswalk_tracker.preflight.finding import Finding, worst_first
from crosswalk_tracker.preflight.topics import check_topics
from perception_io.console import progress
from perception_io.recordings.footage import open_source


def check_recording(path: Path, settings: Settings) -> list[Finding]:
    with open_source(path) as source:
        assigned, found = check_topics(settings, source.types)
        if assigned is None:
            return found
        notes: list[str] = []
        total = sum(source.topics[name].count for name in input_topics(assigned, source.types))
        records = progress(timed_records(source, assigned, notes.append), "checking", total)
        found += check_records(assigned, source.types, records, source.problems)
    fix = "live, stamps must be on the ROS clock: synchronise the sensors, or set use_sim_time"
    return worst_first(found + [Finding("warning", "recording", note, fix) for note in notes])
