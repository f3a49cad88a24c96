"""The published networks: upstream's folders, and the Hugging Face `torch-pointcloud` files."""

import json
import pickle
import re
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from perception_io.errors import InputError
from spvnas_pipeline.models.architecture import Architecture, Stage, spvcnn
from spvnas_pipeline.models.classes import SEMANTIC_KITTI, numbered_classes
from spvnas_pipeline.models.inputs.preprocessing import Preprocessing
from spvnas_pipeline.models.model_file import Model, check_weight, invalid_input
from spvnas_pipeline.models.wiring import HEAD, NORM_PARTS, layer_shapes

CONFIG, CHECKPOINT = "net.config", "init"
NOTICE = "Imported weights: the terms of their source and of the data they were trained on apply."


def _spvcnn_keys(part: str, index: int, block: int, role: str) -> tuple[str, str]:
    if part == "points":
        return f"point_transforms.{index}.0", f"point_transforms.{index}.1"
    if part in ("stem", HEAD):
        return f"{part}.{3 * index}", f"{part}.{3 * index + 1}"
    stage = f"stage{index + 1}" if part == "encoder" else f"up{index + 1}"
    if role == "transition":
        return f"{stage}.0.net.0", f"{stage}.0.net.1"
    prefix = f"{stage}.{block + 1}" if part == "encoder" else f"{stage}.1.{block}"
    branch, position = {"first": ("net", 0), "second": ("net", 3), "shortcut": ("downsample", 0)}[role]
    return f"{prefix}.{branch}.{position}", f"{prefix}.{branch}.{position + 1}"


def _spvnas_keys(part: str, index: int, block: int, role: str) -> tuple[str, str]:
    if part == "stem":
        return _spvcnn_keys(part, index, block, role)
    if part == HEAD:
        return "classifier.linear", ""
    group = {"encoder": "downsample", "decoder": "upsample", "points": "point_transforms"}[part]
    prefix = f"{group}.{index}"
    if role == "transition":
        prefix += ".transition"
    elif role:
        prefix += f".feature.{block}." + {"first": "net.0", "second": "net.1", "shortcut": "downsample"}[role]
    return f"{prefix}.net.conv", f"{prefix}.net.bn"


def _hub_keys(part: str, index: int, block: int, role: str) -> tuple[str, str]:
    if part == HEAD:
        return "head", ""
    if part == "points":
        stage = ("encoder.block3", "decoder.block1", "decoder.block3")[index]
        return f"{stage}.fusion.lin", f"{stage}.fusion.norm.module"
    if part == "stem":
        prefix = f"stem.{index}"
    elif role == "transition":
        prefix = f"{part}.block{index}." + ("downsample" if part == "encoder" else "upsample.conv")
    elif part == "encoder":
        prefix = f"encoder.block{index}.blocks.{block}"
    else:
        prefix = f"decoder.block{index}." + (f"blocks.{block - 1}" if block else "upsample.residual")
    suffix = {"first": "1", "second": "2", "shortcut": "_skip"}.get(role, "")
    return f"{prefix}.conv{suffix}", f"{prefix}.norm{suffix}.module"


KEYS = {"spvcnn": _spvcnn_keys, "spvnas": _spvnas_keys, "hub": _hub_keys}
"""For each source: from one of our layers to its key prefixes for convolution and batch normalisation."""


def source_keys(source: str, layer: str) -> tuple[str, str]:
    part, index, block, role = re.findall(r"^([a-z]+)(\d*)(?:\.block(\d+))?\.?([a-z]*)$", layer)[0]
    return KEYS[source](part, int(index or 0), int(block or 0), role)


def upstream_model(folder: Path) -> Model:
    try:
        config = json.loads((folder / CONFIG).read_bytes())
        architecture = upstream_architecture(config)
        is_spvnas = "output_channels" in config
        rescale = (config["pres"], config["vres"]) if architecture.point_branch and not is_spvnas else None
        preprocessing = Preprocessing(rescale=rescale)
    except ValidationError as error:
        raise invalid_input(CONFIG, error) from None
    except KeyError as error:
        raise InputError(f"{CONFIG} lacks the field {error}") from None
    except (ValueError, TypeError, IndexError, OverflowError) as error:
        raise InputError(f"{CONFIG} describes no network: {error}") from None
    state = _read_checkpoint(folder / CHECKPOINT)
    return _model(state, "spvnas" if is_spvnas else "spvcnn", architecture, preprocessing)


def upstream_architecture(config: dict[str, Any]) -> Architecture:
    if "output_channels" not in config:
        return spvcnn(config["cr"], config["num_classes"], point_branch="pres" in config)

    def stage(prefix: str, width: int) -> Stage:
        blocks = range(config[f"{prefix}.feature"])
        middles = tuple(config[f"{prefix}.feature.layers.{block}.net.layers.0"] for block in blocks)
        return Stage(transition=config[f"{prefix}.transition"], middles=middles, width=width)

    widths = config["output_channels"]
    return Architecture(
        stem=(widths[0], widths[0]),
        encoder=tuple(stage(f"downsample.{i}", widths[1 + i]) for i in range(4)),
        decoder=tuple(stage(f"upsample.{i}", widths[5 + i]) for i in range(4)),
        classes=config["num_classes"],
        always_project=True,
    )


def hub_model(state: dict[str, np.ndarray]) -> Model:
    """The file states no architecture, but the widths of SPVCNN's stages determine it."""

    def width(layer: str) -> int:
        name = f"{source_keys('hub', layer)[1]}.bias" if layer != HEAD else "head.bias"
        if name not in state:
            raise InputError(
                f"it is neither one of our models nor a torch-pointcloud SPVCNN: {name} is missing"
            )
        return state[name].size

    def stage(name: str) -> Stage:
        outputs = width(f"{name}.block0.second")
        return Stage(transition=width(f"{name}.transition"), middles=(outputs, outputs), width=outputs)

    architecture = Architecture(
        stem=(width("stem0"), width("stem1")),
        encoder=tuple(stage(f"encoder{i}") for i in range(4)),
        decoder=tuple(stage(f"decoder{i}") for i in range(4)),
        classes=width(HEAD),
    )
    return _model(state, "hub", architecture, Preprocessing(rounding="floor"))


def _read_checkpoint(path: Path) -> dict[str, np.ndarray]:
    import torch

    with path.open("rb") as file:
        try:
            state = torch.load(file, map_location="cpu", weights_only=True)["model"]
            return {name: tensor.detach().float().numpy() for name, tensor in state.items()}
        except pickle.UnpicklingError:
            raise InputError(
                f"{path.name} is damaged or holds more than tensors; loading it could run code"
            ) from None
        except Exception as error:  # PyTorch raises many kinds of error for a truncated file.
            raise InputError(f"{path.name} is cut off or is no checkpoint ({type(error).__name__})") from None


def _model(
    state: dict[str, np.ndarray], source: str, architecture: Architecture, preprocessing: Preprocessing
) -> Model:
    weights: dict[str, np.ndarray] = {}
    for name, shape in layer_shapes(architecture).items():
        convolution, norm = source_keys(source, name)
        offsets, inputs, outputs = shape.tensors["kernel"]
        parts = () if name == HEAD else NORM_PARTS
        tensors = {part: check_weight(state, f"{norm}.{part}", (outputs,)) for part in parts}
        if not shape.layer.source:
            key = f"{convolution}.weight"
            if source == "spvnas" and name == HEAD and key in state:  # It keeps the supernet's width.
                state[key] = state[key][..., :inputs]
            kernel = check_weight(state, key, (outputs, inputs)).T
            bias = check_weight(state, f"{convolution}.bias", (outputs,))
            tensors |= {"running_mean": tensors["running_mean"] - bias} if tensors else {"bias": bias}
        else:
            size = (inputs, outputs) if offsets == 1 else (offsets, inputs, outputs)
            kernel = check_weight(state, f"{convolution}.kernel", size)
            if offsets == 27:  # torchsparse runs through an odd kernel with x fastest.
                kernel = kernel.reshape(3, 3, 3, inputs, outputs).swapaxes(0, 2)
        tensors["kernel"] = kernel.reshape(offsets, inputs, outputs)
        weights |= {f"{name}.{part}": np.ascontiguousarray(tensor) for part, tensor in tensors.items()}
    count = architecture.classes
    classes = SEMANTIC_KITTI if count == len(SEMANTIC_KITTI) else numbered_classes(count)
    return Model(architecture, preprocessing, classes, weights, NOTICE)
