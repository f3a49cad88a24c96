"""The `spvnas` command."""

from perception_io.console import new_app, run
from spvnas_pipeline.commands.bench import bench
from spvnas_pipeline.commands.convert import convert
from spvnas_pipeline.commands.segment import segment
from spvnas_pipeline.commands.training import evaluate, search, train

app = new_app("Label LiDAR points, and train, search and time the networks that do it.")
app.callback()(lambda: None)
app.command()(segment)
app.command()(train)
app.command()(search)
app.command()(evaluate)
app.command()(bench)
app.command()(convert)


def main() -> None:
    run(app)
