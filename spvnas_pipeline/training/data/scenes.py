"""An endless, numbered supply of training scenes.

Scene n depends on nothing but n and the recipe. That is what lets a run resume exactly, and give the
same result however many processes share the work.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from perception_io.errors import InputError
from spvnas_pipeline.models.inputs.preprocessing import Sample, prepare
from spvnas_pipeline.training.class_map import IGNORED, ClassMap
from spvnas_pipeline.training.data.augmentation import Source, compose
from spvnas_pipeline.training.data.dataset import LabelledScan, evenly
from spvnas_pipeline.training.networks import preprocessing_of
from spvnas_pipeline.training.settings import NetworkSettings, Recipe

HELD_SCANS = 128
"""Scans kept in memory, at about 3 MB each."""
FRAMES_PER_PLACE = 20
"""Two seconds of driving at 10 Hz: such frames show nearly the same things."""
OBJECT_SHARE, OBJECT_HEIGHT_M = 0.08, 0.3
"""A class that is rarer than this and stands this far off the ground is pasted into other scenes."""
ATTEMPTS = 100


class Scene(NamedTuple):
    sample: Sample
    rows: np.ndarray
    """The voxel of each point that the loss is taken over."""
    labels: np.ndarray


class Scenes:
    def __init__(self, scans: Sequence[LabelledScan], class_map: ClassMap, recipe: Recipe) -> None:
        self.scans, self.class_map, self.recipe = scans, class_map, recipe
        places = [_place(scan) for scan in scans]
        frames = Counter(places)
        self._chances = np.array([1 / (frames[place] * len(frames)) for place in places])
        self._held: dict[LabelledScan, Source] = {}
        self._car = class_map.names.index("car") if "car" in class_map.names else None
        self.shares, self._objects = self._survey()

    def scene(self, number: int, shape: NetworkSettings) -> Scene:
        rng = np.random.default_rng([self.recipe.training.seed, number])

        def draw() -> Source:
            return self._source(self.scans[rng.choice(len(self.scans), p=self._chances)])

        for _ in range(ATTEMPTS):  # A sensor that looks only ahead leaves some wedges empty.
            points, labels = compose(draw, self._objects, self._car, self.recipe.augmentation, rng)
            sample = prepare(points, preprocessing_of(shape))
            labelled = np.flatnonzero((labels != IGNORED) & (sample.rows >= 0))
            rows = sample.rows[labelled]
            # Scores count points and a network learns from voxels; the square root lies between.
            chosen = rng.random(len(rows)) < 0.5 / np.sqrt(np.bincount(rows))[rows]
            if chosen.any():
                return Scene(sample, rows[chosen].astype(np.int64), labels[labelled[chosen]].astype(np.int64))
        raise InputError(f"{self.scans[0].labels_path} and the other training scans have hardly any labels")

    def samples(self, count: int, shape: NetworkSettings) -> Iterator[Sample]:
        """The first scenes, without their labels."""
        return (self.scene(number, shape).sample for number in range(count))

    def _source(self, scan: LabelledScan) -> Source:
        if scan not in self._held:
            if len(self._held) == HELD_SCANS:
                self._held.popitem()
            self._held[scan] = Source.from_scan(*scan.read(self.class_map))
        return self._held[scan]

    def __getstate__(self) -> dict:
        """Other processes read the files themselves."""
        return self.__dict__ | {"_held": {}}

    def _survey(self) -> tuple[np.ndarray, np.ndarray]:
        """Each class's share of the labelled points, and the classes that are objects."""
        classes = len(self.class_map.classes)
        points, raised = np.zeros((2, classes))
        for scan in evenly(self.scans, HELD_SCANS):
            source = self._source(scan)
            points += np.bincount(source.labels, minlength=classes)[:classes]
            raised += np.bincount(source.labels, source.points[:, 2] > OBJECT_HEIGHT_M, classes)[:classes]
        shares = points / max(points.sum(), 1)
        return shares, np.flatnonzero((shares < OBJECT_SHARE) & (raised > points / 2))


def _place(scan: LabelledScan) -> tuple[str, object]:
    name = scan.points_path.stem
    return scan.sequence, int(name) // FRAMES_PER_PLACE if name.isdecimal() else name
