"""The `spvnas` command."""

from perception_io.console import new_app, run
from spvnas_pipeline.commands.inference import bench, convert, segment
from spvnas_pipeline.commands.training import evaluate, search, train

app = new_app("Label LiDAR points, and train, search and time the networks that do it.")
for command in (segment, train, search, evaluate, bench, convert):
    app.command()(command)


def main() -> None:
    run(app)
