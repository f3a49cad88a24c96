"""`crosswalk demo`."""

from pathlib import Path

from crosswalk_tracker.commands import options


def demo(
    out: options.Out = Path("out/demo"), view: options.View = False, overrides: options.Overrides = None
) -> None:
    """Generate a drive, play it through the live nodes, count the distance down, and write a report."""
    from crosswalk_tracker.demo import run_demo
    from crosswalk_tracker.settings import load

    # At idle priority, a busy computer would label no scan at all.
    run_demo(out, load(overrides=["realtime.idle_segmentation=false", *(overrides or ())]), view)
