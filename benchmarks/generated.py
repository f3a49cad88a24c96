"""What the benchmarks on generated drives share."""

import argparse

from crosswalk_tracker.lab.simulation.spec import DriveSpec
from crosswalk_tracker.offline.clock import VirtualClock
from crosswalk_tracker.pipeline.settings import load
from crosswalk_tracker.pipeline.topics import assign_topics
from perception_io.settings.parameters import load_settings

# The detectors look only ahead, and JPEG would double the time.
SENSORS = {"sector_deg": 180, "jpeg": False}


def parser(description, count):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=count)
    parser.add_argument("--workers", type=int, default=0, help="0 is one a core")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="fix a condition")
    return parser


def seeds_and_conditions(arguments):
    fixed = load_settings(DriveSpec, [], arguments.set).model_dump(exclude_unset=True)
    return range(arguments.first_seed, arguments.first_seed + arguments.count), SENSORS | fixed


def events(drive, front_offset_m=0.0):
    """Every tick and execution, with the default settings. Messages are made no sooner than they arrive."""
    settings = assign_topics(load(overrides=[f"front_offset_m={front_offset_m}"]), drive.types)
    return VirtualClock(settings).play(drive.messages())


def conditions(spec):
    """What most often explains a failure."""
    return (
        f"{spec.speed_kmh:.0f} km/h, {spec.beams} beams, {spec.odometry} odometry, wear {spec.wear:.2f}, "
        f"skew {spec.skew_deg:.0f}, curvature {spec.curvature_per_m:.4f}, fov {spec.hfov_deg:.0f}"
        + "".join(f", {name}" for name in ("yellow", "ringless", "point_times") if getattr(spec, name))
    )
