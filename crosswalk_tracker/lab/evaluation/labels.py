"""Images with outlined crossings, and how detections are judged against the outlines."""

from codecs import BOM_UTF8
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
from pydantic import BaseModel, Field, FiniteFloat, TypeAdapter, ValidationError

from perception_io.errors import InputError

RIGHT_SHARE = 0.5  # A detection is right with this much of its area on labels.
FOUND_SHARE = 0.3  # A label is found when right detections cover this much of it.

Outline = Annotated[list[tuple[FiniteFloat, FiniteFloat]], Field(min_length=3)]


class Label(BaseModel):
    """One image's entry in `labels.json`."""

    crosswalks: list[Outline]
    ignore: list[Outline] = []
    place: str = ""
    stripes: list[object] | None = None

    @property
    def complete(self) -> bool:
        """Sets that trace single stripes do so only for the crossing ahead, and so can only show recall."""
        return self.stripes is None


def read_labels(folders: list[Path]) -> dict[Path, Label]:
    """Every image named by a `labels.json` in or below `folders`. An image's default place is its folder."""
    labels, parser = {}, TypeAdapter(dict[str, Label])
    for folder in folders:
        files = sorted(folder.rglob("labels.json"))
        if not files:
            raise InputError(f"{folder}: no labels.json in or below this folder")
        for file in files:
            try:
                entries = parser.validate_json(file.read_bytes().removeprefix(BOM_UTF8))
            except ValidationError as error:
                first = error.errors()[0]
                raise InputError(f"{file}: {'.'.join(map(str, first['loc']))} {first['msg']}") from None
            for name, label in entries.items():
                label.place = label.place or file.parent.name
                labels[file.parent / name] = label
    if not labels:
        raise InputError("the labels name no image")
    return labels


@dataclass(frozen=True)
class Verdict:
    right: list[bool | None]
    """For each detection. None if it is not counted."""
    found: list[bool]
    """For each label."""


def mask(shape: tuple[int, ...], outlines: list) -> np.ndarray:
    """The pixels inside any of the outlines."""
    canvas = np.zeros(shape[:2], np.uint8)
    for outline in outlines:  # One at a time, since fillPoly would leave overlaps empty.
        cv2.fillPoly(canvas, [np.rint(outline).astype(np.int32)], (1,))
    return canvas.view(bool)


def share(of: np.ndarray, on: np.ndarray) -> float:
    return int(np.count_nonzero(of & on)) / max(1, int(np.count_nonzero(of)))


def judge(polygons: list[np.ndarray], label: Label, shape: tuple[int, ...]) -> Verdict:
    labelled, excused = mask(shape, label.crosswalks), mask(shape, label.crosswalks + label.ignore)
    right: list[bool | None] = []
    for area in (mask(shape, [polygon]) for polygon in polygons):
        if share(area, labelled) >= RIGHT_SHARE:
            right.append(True)
        else:
            right.append(False if label.complete and share(area, excused) < RIGHT_SHARE else None)
    covered = mask(shape, [polygon for polygon, good in zip(polygons, right, strict=True) if good])
    found = [share(mask(shape, [outline]), covered) >= FOUND_SHARE for outline in label.crosswalks]
    return Verdict(right, found)
