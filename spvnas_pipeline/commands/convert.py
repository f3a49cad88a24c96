"""`spvnas convert`"""

import logging
from pathlib import Path
from typing import Annotated

import typer

from spvnas_pipeline.commands.options import MODEL_HELP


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
