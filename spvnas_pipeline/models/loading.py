"""Finding a model by its path or name. Nothing in a model's files is ever run."""

import re
from pathlib import Path

from perception_io.errors import InputError
from spvnas_pipeline.models import published
from spvnas_pipeline.models.model_file import Model, read_tensors, saved_model

WEIGHTS_FILE = "model.safetensors"
BUNDLED = Path(__file__).parents[1] / "bundled" / WEIGHTS_FILE
HUB_NAME = re.compile(
    r"hf://(?P<any>[\w.-]+/[\w.-]+)|(torch-pointcloud/)?(?P<known>spvcnn-\d+gmacs\.[\w.-]+)"
)
"""Only these go to the network, so that a mistyped path is never sent anywhere."""


def load_model(source: str | Path | None = None) -> Model:
    """Our file, an upstream folder, a `torch-pointcloud` file, folder or name, or the bundled model."""
    path = Path(source).expanduser() if source else BUNDLED
    try:
        if not path.exists() and (name := HUB_NAME.fullmatch(str(source))):
            path = _download(name["any"] or f"torch-pointcloud/{name['known']}")
        return _read(path)
    except InputError as error:
        raise InputError(f"cannot load the model {source or path}: {error}") from None


def _read(path: Path) -> Model:
    if not path.exists():
        raise InputError("there is no such file or folder")
    if path.name in (published.CONFIG, published.CHECKPOINT) and path.is_file():
        path = path.parent
    if path.is_dir():
        if all((path / name).is_file() for name in (published.CONFIG, published.CHECKPOINT)):
            return published.upstream_model(path)
        if not (path := path / WEIGHTS_FILE).is_file():
            raise InputError(f"it needs {published.CONFIG} and {published.CHECKPOINT}, or {WEIGHTS_FILE}")
    weights, metadata = read_tensors(path)
    return saved_model(weights, metadata) if "format_version" in metadata else published.hub_model(weights)


def _download(repository: str) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(repository, WEIGHTS_FILE))
    except OSError as error:
        reason = str(error.__cause__ or error).strip().partition("\n")[0]
        raise InputError(f"Hugging Face did not deliver it ({reason})") from None
