"""`spvnas segment`, `bench` and `convert`: the commands that need a model and no labelled scans."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from perception_io.errors import InputError

SECTION = "segmentation."
MODEL_HELP = "A model file, an upstream folder or a Hugging Face name."

ModelName = Annotated[str | None, typer.Option("--model", help=f"{MODEL_HELP} Default: the bundled model.")]
Precision = Annotated[str, typer.Option(help="auto, fp32, bf16, int16 or int8.")]
Device = Annotated[str, typer.Option(help="auto, cpu or cuda.")]
Backend = Annotated[str, typer.Option(help="native, minkowski or reference.")]
Threads = Annotated[int, typer.Option(min=0, max=256, help="CPU threads; 0 for one per core, up to 8.")]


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
    from spvnas_pipeline.bench.comparison import compare
    from spvnas_pipeline.bench.inputs import random_spvcnn, read_or_generate
    from spvnas_pipeline.models.loading import load_model
    from spvnas_pipeline.segmenter import Segmenter

    if cr and model:
        raise InputError("give --model or --cr, not both")
    timed = random_spvcnn(cr) if cr else load_model(model)
    precisions = precision or ("fp32", "auto")
    segmenters = {name: Segmenter(timed, name, device, backend, threads) for name in precisions}
    compare(segmenters, read_or_generate(scans), passes, peers)


def convert(
    model: Annotated[str, typer.Argument(help=MODEL_HELP)],
    out: Annotated[Path, typer.Option(help="The file to write, such as model.safetensors.")],
    half: Annotated[
        bool, typer.Option("--half", help="Store kernels as float16, in half the space.")
    ] = False,
) -> None:
    """Write any model that loads as one file of ours, which then loads without PyTorch."""
    from spvnas_pipeline.models.loading import load_model
    from spvnas_pipeline.models.model_file import save_model
    from spvnas_pipeline.models.wiring import parameter_count

    loaded = load_model(model)
    save_model(loaded, out, half)
    millions = parameter_count(loaded.architecture) / 1e6
    logging.getLogger(__name__).info("wrote %s: %.2f M parameters", out, millions)
