"""Options that several commands share."""

from typing import Annotated

import typer

MODEL_HELP = "A model file, an upstream folder or a Hugging Face name."

ModelName = Annotated[str | None, typer.Option("--model", help=f"{MODEL_HELP} Default: the bundled model.")]
Precision = Annotated[str, typer.Option(help="auto, fp32, bf16, int16 or int8.")]
Device = Annotated[str, typer.Option(help="auto, cpu or cuda.")]
Backend = Annotated[str, typer.Option(help="native, minkowski or reference.")]
Threads = Annotated[int, typer.Option(min=0, max=256, help="CPU threads; 0 for one per core, up to 8.")]
