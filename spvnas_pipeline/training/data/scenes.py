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
from spvnas_pipeline.training.data.augmentation import LevelledScan, compose
from spvnas_pipeline.training.data.dataset import LabelledScan, evenly_spaced
from spvnas_pipeline.training.networks import preprocessing_of
from spvnas_pipeline.training.settings import NetworkSettings, Recipe

CACHED_SCANS = 128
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
        frames = Counter(places)  # Each place is drawn equally often, however many frames show it.
        self._probabilities = np.array([1 / (frames[place] * len(frames)) for place in places])
        self._cache: dict[LabelledScan, LevelledScan] = {}
        self._car = class_map.names.index("car") if "car" in class_map.names else None
        self.shares, self._objects = self._class_statistics()

    def scene(self, number: int, config: NetworkSettings) -> Scene:
        rng = np.random.default_rng([self.recipe.training.seed, number])

        def draw() -> LevelledScan:
            return self._source(self.scans[rng.choice(len(self.scans), p=self._probabilities)])

        for _ in range(ATTEMPTS):  # A sensor that looks only ahead leaves some wedges empty.
            points, labels = compose(draw, self._objects, self._car, self.recipe.augmentation, rng)
            sample = prepare(points, preprocessing_of(config))
            labelled = np.flatnonzero((labels != IGNORED) & (sample.rows >= 0))
            rows = sample.rows[labelled]
            # IoU counts points but the network sees voxels. As a compromise, a voxel weighs sqrt(points).
            chosen = rng.random(len(rows)) < 0.5 / np.sqrt(np.bincount(rows))[rows]
            if chosen.any():
                return Scene(sample, rows[chosen].astype(np.int64), labels[labelled[chosen]].astype(np.int64))
        raise InputError(f"{self.scans[0].labels_path} and the other training scans have hardly any labels")

    def samples(self, count: int, config: NetworkSettings) -> Iterator[Sample]:
        """The first scenes, without their labels."""
        return (self.scene(number, config).sample for number in range(count))

    def _source(self, scan: LabelledScan) -> LevelledScan:
        if scan not in self._cache:
            if len(self._cache) == CACHED_SCANS:
                self._cache.popitem()
            self._cache[scan] = LevelledScan.from_scan(*scan.read(self.class_map))
        return self._cache[scan]

    def __getstate__(self) -> dict:
        """Other processes read the files themselves."""
        return self.__dict__ | {"_cache": {}}

    def _class_statistics(self) -> tuple[np.ndarray, np.ndarray]:
        """Each class's share of the labelled points, and the classes that are objects."""
        classes = len(self.class_map.classes)
        points, raised = np.zeros((2, classes))
        for scan in evenly_spaced(self.scans, CACHED_SCANS):
            source = self._source(scan)
            points += np.bincount(source.labels, minlength=classes)[:classes]
            raised += np.bincount(source.labels, source.points[:, 2] > OBJECT_HEIGHT_M, classes)[:classes]
        shares = points / max(points.sum(), 1)
        return shares, np.flatnonzero((shares < OBJECT_SHARE) & (raised > points / 2))


def _place(scan: LabelledScan) -> tuple[str, object]:
    name = scan.points_path.stem
    return scan.sequence, int(name) // FRAMES_PER_PLACE if name.isdecimal() else name
