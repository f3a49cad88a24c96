"""`spvnas segment`."""

from pathlib import Path
from typing import Annotated

import typer

from spvnas_pipeline.commands.options import Backend, Device, ModelName, Precision, Threads

SECTION = "segmentation."


def segment(
    context: typer.Context,
    inputs: Annotated[
        list[Path],
        typer.Argument(
            metavar="INPUT...", help="Scan files (.bin, .pcd, .ply, .las, .laz), bags, or folders of them."
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Folder for the results.")],
    model: ModelName = None,
    precision: Precision = "auto",
    logits: Annotated[bool, typer.Option("--logits", help="Also write each scan's logits as .npy.")] = False,
    topic: Annotated[str, typer.Option(help="The cloud topic, where a bag has several.")] = "",
    device: Device = "auto",
    backend: Backend = "native",
    threads: Threads = 0,
    workers: Annotated[int, typer.Option(min=0, help="Bags at a time; 0 for one per core.")] = 0,
    ray: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Send the bags to this Ray cluster.")
    ] = None,
    params: Annotated[Path | None, typer.Option(metavar="FILE", help="ROS 2 parameter file.")] = None,
    overrides: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="One setting; may be repeated.")
    ] = None,
) -> None:
    """Label every point of scan files and bags.

    A scan file gives DIR/<stem>.label (uint32 SemanticKITTI ids, in input order). PCD, PLY and LAS files
    also give a copy with `label` and `confidence` fields. A bag gives the bag DIR/<stem>.
    """
    from perception_io.settings.parameters import build, read_overrides, read_parameters
    from spvnas_pipeline.batch import Request, segment_all
    from spvnas_pipeline.settings import SegmentationSettings

    # The vehicle's file also holds the crosswalk tracker's settings, which are ignored here.
    from_file = read_parameters(params) if params else {}
    given = {name: value for name, value in from_file.items() if name.startswith(SECTION)}
    given |= read_overrides(overrides or ())
    values = {name.removeprefix(SECTION): value for name, value in given.items()}
    for name, value in {"model": model, "precision": precision, "device": device, "threads": threads}.items():
        if getattr(context.get_parameter_source(name), "name", "") == "COMMANDLINE":
            values[name] = value
    request = Request(build(SegmentationSettings, values), backend, logits, topic)
    segment_all(inputs, out, request, workers, ray)
