"""From labelled images and generated scenes to a classifier, and to its scores in unseen places."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path

import cv2
import numpy as np

from crosswalk_tracker.camera import detector
from crosswalk_tracker.camera.classifier.network import Classifier
from crosswalk_tracker.camera.settings import CameraSettings
from crosswalk_tracker.lab.classifier import scenes
from crosswalk_tracker.lab.classifier.examples import Examples, altered, examples
from crosswalk_tracker.lab.classifier.fit import fit
from crosswalk_tracker.lab.evaluation.images import Tally
from crosswalk_tracker.lab.evaluation.labels import Label, judge
from perception_io.console import progress
from perception_io.errors import InputError
from perception_io.messages.images import read_image
from perception_io.messages.readings import Frame

COPIES = 12  # Altered copies of each labelled image.
STREET_SHARE, VIEWS = 0.25, 25  # Of the generated scenes, and of each street. The rest are sketches.
GENERATED_WEIGHT = 0.6  # Against a real image.


class TrainingSet:
    """The same labels and number of scenes always give the same examples."""

    def __init__(self, labels: dict[Path, Label], scene_count: int) -> None:
        self._labels = labels
        self._real: dict[str, list[Examples]] = defaultdict(list)
        for seed, (path, label) in enumerate(progress(labels.items(), "Labelled images", len(labels))):
            pixels, rng = read_image(path), np.random.default_rng(seed)
            grey = cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY) if pixels.ndim == 3 else pixels
            self._real[label.place].append(examples(grey, label))
            self._real[label.place] += [examples(*altered(grey, label, rng)) for _ in range(COPIES)]
        made = progress(_generated(scene_count), "Generated scenes", scene_count)
        self._generated = [examples(*scene, weight=GENERATED_WEIGHT) for scene in made]

    def train(self, without: Collection[str] = ()) -> Classifier:
        """Trained on everything but these places."""
        real = [part for place, parts in self._real.items() if place not in without for part in parts]
        parts = self._generated + real
        if not any(part.truth.any() for part in parts) or all(part.truth.all() for part in parts):
            raise InputError(
                "training needs both crossings and other stripes; give more images or more scenes"
            )
        return fit(*map(np.concatenate, zip(*parts, strict=True)))

    def cross_validate(self, folds: int) -> Tally:
        """Places are dealt to the folds in the order of their names."""
        places, tally = sorted(self._real), Tally()
        if not 2 <= folds <= len(places):
            raise InputError(f"cannot deal {len(places)} places to {folds} folds")
        for unseen in (places[fold::folds] for fold in range(folds)):
            classifier = self.train(without=unseen)
            for path, label in self._labels.items():
                if label.place in unseen:
                    pixels = read_image(path)
                    work = detector.start("", Frame(0, "", pixels), CameraSettings())
                    work.classifier = classifier
                    polygons = [crosswalk.polygon_px for crosswalk in detector.finish(work).crosswalks]
                    tally.add(judge(polygons, label, pixels.shape), label)
        return tally


def _generated(count: int) -> Iterator[scenes.Scene]:
    streets, rng = int(count * STREET_SHARE) // VIEWS, np.random.default_rng(0)
    for seed in range(streets):
        yield from scenes.street(seed, VIEWS)
    for _ in range(count - streets * VIEWS):
        yield scenes.sketch(rng)
