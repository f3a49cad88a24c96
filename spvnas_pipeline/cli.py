"""The `spvnas` command."""

from perception_io.console import new_app, run
from spvnas_pipeline.commands.convert import convert

app = new_app("Label LiDAR points, and train, search and time the networks that do it.")
app.callback()(lambda: None)
app.command()(convert)


def main() -> None:
    run(app)
