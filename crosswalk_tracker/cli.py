"""The `crosswalk` command."""

from perception_io import console

app = console.new_app("Distance to the next zebra crossing, from cameras and LiDARs.")


def main() -> None:
    console.run(app)
