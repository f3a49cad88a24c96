"""A model, and our file for it: safetensors weights with a JSON description in the header."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from perception_io.errors import InputError
from perception_io.outputs import replacing
from perception_io.settings.group import Group
from spvnas_pipeline.models.architecture import Architecture
from spvnas_pipeline.models.classes import SemanticClass
from spvnas_pipeline.models.inputs.preprocessing import Preprocessing
from spvnas_pipeline.models.wiring import weight_shapes

FORMAT_VERSION = "1"


@dataclass(frozen=True, eq=False)
class Model:
    """All that is needed to label a scan. Parts that do not fit each other are refused."""

    architecture: Architecture
    preprocessing: Preprocessing
    classes: tuple[SemanticClass, ...]
    weights: dict[str, np.ndarray]
    notice: str = ""
    """One line on the terms of use."""

    def __post_init__(self) -> None:
        for what, listed, needed in (
            ("classes", len(self.classes), self.architecture.classes),
            ("features", self.preprocessing.features, self.architecture.features),
        ):
            if listed != needed:
                raise InputError(f"the model lists {listed} {what} but its architecture has {needed}")
        shapes = weight_shapes(self.architecture)
        if unused := self.weights.keys() - shapes.keys():
            raise InputError(f"the architecture has no place for the weight {min(unused)}")
        for name, shape in shapes.items():
            check_weight(self.weights, name, shape)


class _Description(Group):
    architecture: Architecture
    preprocessing: Preprocessing
    classes: tuple[SemanticClass, ...]
    notice: str = ""


def check_weight(weights: dict[str, np.ndarray], name: str, shape: tuple[int, ...]) -> np.ndarray:
    if name not in weights:
        raise InputError(f"the weight {name} is missing")
    weight = weights[name]
    if weight.shape != shape:
        raise InputError(f"the weight {name} has shape {weight.shape} but the architecture needs {shape}")
    if not np.isfinite(weight).all() or (name.endswith("running_var") and weight.min() < 0):
        raise InputError(f"the weight {name} holds NaN, infinity or a negative variance")
    return weight


def save_model(model: Model, path: Path, half: bool = False) -> None:
    """With `half`, kernels are stored as float16, which halves the file."""
    description = _Description(**{name: getattr(model, name) for name in _Description.model_fields})
    tensors = {
        name: np.ascontiguousarray(weight, np.float16 if half and name.endswith(".kernel") else np.float32)
        for name, weight in model.weights.items()
    }
    metadata = {"format_version": FORMAT_VERSION, "description": description.model_dump_json()}
    with replacing(Path(path)) as temporary:
        temporary.write_bytes(save(tensors, metadata))


def read_tensors(path: Path) -> tuple[dict[str, np.ndarray], dict[str, str]]:
    """The float32 tensors and the metadata of any safetensors file."""
    try:
        with safe_open(path, "np") as file:
            names = file.keys()
            return {name: file.get_tensor(name).astype(np.float32) for name in names}, file.metadata() or {}
    except (SafetensorError, TypeError) as error:
        raise InputError(f"it is cut off or is no safetensors model ({error})") from None


def saved_model(weights: dict[str, np.ndarray], metadata: dict[str, str]) -> Model:
    """From the tensors and metadata of a file that `save_model` wrote."""
    if (version := metadata["format_version"]) != FORMAT_VERSION:
        supported = f"this release reads only version {FORMAT_VERSION}"
        raise InputError(f"its format version is {version!r}, and {supported}")
    try:
        description = _Description.model_validate_json(metadata.get("description", ""))
    except ValidationError as error:
        raise invalid_input("its description", error) from None
    return Model(weights=weights, **dict(description))


def invalid_input(subject: str, error: ValidationError) -> InputError:
    problem = error.errors()[0]
    place = ".".join(map(str, problem["loc"]))
    return InputError(f"{subject} is invalid: {place}{': ' if place else ''}{problem['msg']}")
