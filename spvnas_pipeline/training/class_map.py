"""Which raw label ids make up each class."""

import colorsys
from collections import Counter
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field, ValidationError, model_validator

from perception_io.errors import InputError
from perception_io.settings.group import Group
from perception_io.settings.parameters import read_yaml
from spvnas_pipeline.models.classes import SEMANTIC_KITTI, SemanticClass
from spvnas_pipeline.models.model_file import invalid_input

IGNORED = 255
"""The class number of points that count neither in a loss nor in a score."""
_UNKNOWN = 254
RAW_IDS = 1 << 16
RawId = Annotated[int, Field(ge=0, lt=RAW_IDS)]


class ClassMap(Group):
    classes: dict[str, Annotated[tuple[RawId, ...], Field(min_length=1)]] = Field(
        min_length=2, max_length=_UNKNOWN
    )
    ignore: tuple[RawId, ...] = ()

    @model_validator(mode="after")
    def _each_id_once(self) -> "ClassMap":
        ((raw_id, uses),) = Counter(sum(self.classes.values(), self.ignore)).most_common(1)
        if uses > 1:
            raise ValueError(f"id {raw_id} is listed twice")
        for name, ids in self.classes.items():
            if ids[0] == 0:
                raise ValueError(
                    f"{name} cannot be written as 0, which means unlabelled; list another id first"
                )
        return self

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.classes)

    def for_model(self) -> tuple[SemanticClass, ...]:
        """The classes with colours: SemanticKITTI's where the name is one of its own."""
        known = {each.name: each.colour for each in SEMANTIC_KITTI}
        return tuple(
            SemanticClass(name=name, raw_ids=ids, colour=known.get(name, _colour(number / len(self.classes))))
            for number, (name, ids) in enumerate(self.classes.items())
        )

    def numbers(self, raw_ids: np.ndarray, source: object) -> np.ndarray:
        """Each raw id's class number, or IGNORED. The error for an unknown id names `source`."""
        table = np.full(RAW_IDS, _UNKNOWN, np.uint8)
        table[list(self.ignore)] = IGNORED
        for number, ids in enumerate(self.classes.values()):
            table[list(ids)] = number
        numbers = table.take(raw_ids)
        unknown = raw_ids[numbers == _UNKNOWN]
        if len(unknown):
            raise InputError(f"{source} has label {unknown[0]}, which the class map (data.classes) lacks")
        return numbers


def read_class_map(name: str) -> ClassMap:
    """A built-in map by name, or a YAML file in the form of nuscenes.yaml."""
    if name == "semantickitti":
        classes = {each.name: each.raw_ids for each in SEMANTIC_KITTI}
        return ClassMap(classes=classes, ignore=(0, 1, 52, 99))
    path = Path(__file__).with_name("nuscenes.yaml") if name == "nuscenes" else Path(name)
    if not path.is_file():
        raise InputError(f"data.classes: {name!r} is not semantickitti, nuscenes or a file")
    try:
        return ClassMap.model_validate(read_yaml(path))
    except ValidationError as error:
        raise invalid_input(str(path), error) from None


def _colour(hue: float) -> int:
    return int.from_bytes(bytes(round(255 * part) for part in colorsys.hsv_to_rgb(hue, 0.8, 1)), "big")
