"""From a recipe's few numbers to an architecture and its preprocessing."""

from spvnas_pipeline.models.architecture import Architecture, Stage
from spvnas_pipeline.models.inputs.adaptation import FEATURE_COUNT
from spvnas_pipeline.models.inputs.preprocessing import Preprocessing
from spvnas_pipeline.training.class_map import ClassMap
from spvnas_pipeline.training.settings import STAGES, NetworkSettings

WIDTH_STEP = 8


def round_width(width: float) -> int:
    return WIDTH_STEP * max(int(width / WIDTH_STEP + 0.5), 1)


def architecture_of(config: NetworkSettings, class_map: ClassMap) -> Architecture:
    """As in SPVCNN, an encoder stage downsamples at the old width and a decoder upsamples to the new."""
    stages = []
    for index, width in enumerate(config.widths[1:]):
        middles = (min(round_width(config.inner[index] * width), width),) * config.depths[index]
        transition = config.widths[index] if index < STAGES // 2 else width
        stages.append(Stage(transition=transition, middles=middles, width=width))
    return Architecture(
        stem=(config.widths[0],) * 2,
        encoder=tuple(stages[: STAGES // 2]),
        decoder=tuple(stages[STAGES // 2 :]),
        features=FEATURE_COUNT,
        classes=len(class_map.classes),
        always_project=True,
    )


def preprocessing_of(config: NetworkSettings) -> Preprocessing:
    return Preprocessing(voxel_size_m=config.voxel_m, origin="sensor", adapt=True)
