"""The `crosswalk` command."""

from crosswalk_tracker.commands.check import check
from crosswalk_tracker.commands.detect import detect
from crosswalk_tracker.commands.evaluate import evaluate
from crosswalk_tracker.commands.lab import demo, experiment, generate
from crosswalk_tracker.commands.launch import launch
from crosswalk_tracker.commands.run import run
from crosswalk_tracker.commands.schedule import schedule
from crosswalk_tracker.commands.train_camera import train_camera
from perception_io import console

app = console.new_app("Distance to the next zebra crossing, from cameras and LiDARs.")
app.command()(check)
app.command()(demo)
app.command()(detect)
app.command()(evaluate)
app.command()(experiment)
app.command()(generate)
app.command()(launch)
app.command()(run)
app.command()(schedule)
app.command()(train_camera)


def main() -> None:
    console.run(app)
