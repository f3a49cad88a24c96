"""From a recipe's few numbers to an architecture and a model."""

import numpy as np

from spvnas_pipeline.models.architecture import Architecture, Stage
from spvnas_pipeline.models.inputs.adaptation import FEATURE_COUNT
from spvnas_pipeline.models.inputs.preprocessing import Preprocessing
from spvnas_pipeline.models.model_file import Model
from spvnas_pipeline.training.class_map import ClassMap
from spvnas_pipeline.training.settings import STAGES, NetworkSettings

WIDTH_STEP = 8


def round_width(width: float) -> int:
    return WIDTH_STEP * max(int(width / WIDTH_STEP + 0.5), 1)


def architecture_of(shape: NetworkSettings, class_map: ClassMap) -> Architecture:
    """As in SPVCNN, an encoder stage downsamples at the old width and a decoder upsamples to the new."""
    stages = [
        Stage(
            transition=shape.widths[index if index < STAGES // 2 else index + 1],
            middles=(min(round_width(inner * width), width),) * depth,
            width=width,
        )
        for index, (width, inner, depth) in enumerate(
            zip(shape.widths[1:], shape.inner, shape.depths, strict=True)
        )
    ]
    return Architecture(
        stem=(shape.widths[0],) * 2,
        encoder=tuple(stages[: STAGES // 2]),
        decoder=tuple(stages[STAGES // 2 :]),
        features=FEATURE_COUNT,
        classes=len(class_map.classes),
        always_project=True,
    )


def preprocessing_of(shape: NetworkSettings) -> Preprocessing:
    return Preprocessing(voxel_size_m=shape.voxel_m, origin="sensor", adapt=True)


def model_of(
    shape: NetworkSettings, class_map: ClassMap, weights: dict[str, np.ndarray], notice: str = ""
) -> Model:
    architecture = architecture_of(shape, class_map)
    return Model(architecture, preprocessing_of(shape), class_map.for_model(), weights, notice)
