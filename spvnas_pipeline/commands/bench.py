"""`spvnas bench`"""

from pathlib import Path
from typing import Annotated

import typer

from spvnas_pipeline.commands.options import Backend, Device, ModelName, Threads


def bench(
    scans: Annotated[list[Path] | None, typer.Argument(help="Scan files. Default: generated scans.")] = None,
    model: ModelName = None,
    cr: Annotated[
        float | None,
        typer.Option(min=0.04, max=4, help="Time SPVCNN of this width at 5 cm, with random weights."),
    ] = None,
    precision: Annotated[
        list[str] | None, typer.Option(help="May be repeated. Default: fp32 and auto.")
    ] = None,
    device: Device = "auto",
    backend: Backend = "native",
    threads: Threads = 0,
    passes: Annotated[
        int, typer.Option(min=2, help="Passes over the scans; the best time of each counts.")
    ] = 3,
    peers: Annotated[bool, typer.Option(help="Also time spconv and MinkowskiEngine, if installed.")] = True,
) -> None:
    """Time a model from points to labels: by stage, against the arithmetic limit and beside the peers."""
    from perception_io.errors import InputError
    from spvnas_pipeline.bench.comparison import compare
    from spvnas_pipeline.bench.inputs import random_spvcnn, read_or_generate
    from spvnas_pipeline.models.loading import load_model
    from spvnas_pipeline.segmenter import Segmenter

    if cr and model:
        raise InputError("give --model or --cr, not both")
    timed = random_spvcnn(cr) if cr else load_model(model)
    precisions = precision or ("fp32", "auto")
    segmenters = {name: Segmenter(timed, name, device, backend, threads) for name in precisions}
    clouds = read_or_generate(scans)
    compare(segmenters, clouds, passes, peers).show()
