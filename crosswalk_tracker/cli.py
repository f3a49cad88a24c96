"""The `crosswalk` command."""

from crosswalk_tracker.commands.generate import generate
from perception_io import console

app = console.new_app("Distance to the next zebra crossing, from cameras and LiDARs.")
app.command()(generate)


def main() -> None:
    console.run(app)
