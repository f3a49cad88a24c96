"""Labelled scans on disk, grouped by sequence so that a place is on one side of a split."""

import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from perception_io.errors import InputError
from perception_io.scans.files import read_scan
from spvnas_pipeline.training.class_map import RAW_IDS, ClassMap
from spvnas_pipeline.training.settings import DataSettings


@dataclass(frozen=True)
class LabelledScan:
    sequence: str
    points_path: Path
    labels_path: Path

    def read(self, class_map: ClassMap) -> tuple[np.ndarray, np.ndarray]:
        """N x 4 points and their class numbers."""
        scan = read_scan(self.points_path)
        self._check_count(len(scan.xyz))
        raw_ids = np.fromfile(self.labels_path, self._label_type) & np.uint32(RAW_IDS - 1)  # drop instances
        intensity = np.zeros(len(scan.xyz), np.float32) if scan.intensity is None else scan.intensity
        return np.column_stack([scan.xyz, intensity]), class_map.numbers(raw_ids, self.labels_path)

    def check(self) -> None:
        """Compare the two files' sizes, which is quick enough to do for all before a long run."""
        floats = 5 if self.points_path.name.endswith(".pcd.bin") else 4
        count = self.points_path.stat().st_size // (4 * floats)
        if self._label_count() != count:
            self._check_count(len(read_scan(self.points_path).xyz))

    @property
    def _label_type(self) -> np.dtype:
        return np.dtype("<u4" if self.labels_path.suffix == ".label" else "u1")

    def _label_count(self) -> float:
        if not self.labels_path.is_file():
            raise InputError(f"{self.points_path} has no labels: {self.labels_path} is missing")
        return self.labels_path.stat().st_size / self._label_type.itemsize

    def _check_count(self, points: int) -> None:
        if (labels := self._label_count()) != points:
            raise InputError(
                f"{self.labels_path} holds {labels:.10g} labels, but {self.points_path} has {points} points"
            )


def find_scans(root: Path) -> list[LabelledScan]:
    """The labelled scans under `root`, in a fixed order, whichever of the three layouts it has."""
    if not root.is_dir():
        raise InputError(f"{root} is not a folder")
    for layout in (_semantickitti, _nuscenes, _side_by_side):
        if scans := sorted(layout(root), key=lambda scan: (scan.sequence, scan.points_path.name)):
            return scans
    raise InputError(
        f"{root} holds no labelled scans: expected sequences/*/velodyne and labels, a nuScenes folder "
        "with lidarseg, or NAME.bin beside NAME.label or NAME_lidarseg.bin"
    )


def training_scans(root: Path, settings: DataSettings) -> list[LabelledScan]:
    """The scans to learn from, which never include one of a validation sequence."""
    scans = find_scans(root)
    sequences = settings.train or {scan.sequence for scan in scans}.difference(settings.validation)
    if not sequences:
        raise InputError(f"{root}: the training split is empty, since every sequence is in data.validation")
    return select(scans, sequences, f"{root}: data.train")


def validation_scans(root: Path, settings: DataSettings) -> list[LabelledScan]:
    return select(find_scans(root), settings.validation, f"{root}: data.validation")


def select(scans: Sequence[LabelledScan], sequences: Collection[str], split: str) -> list[LabelledScan]:
    """The scans of `sequences`, each of which must have some. Errors name the setting `split`."""
    known = sorted({scan.sequence for scan in scans})
    for name in sequences:
        if name not in known:
            listed = ", ".join(known[:24]) + (", ..." if len(known) > 24 else "")
            raise InputError(f"{split} names {name!r}, which has no labelled scans; choose from: {listed}")
    selected = [scan for scan in scans if scan.sequence in sequences]
    for scan in selected:
        scan.check()
    return selected


def evenly_spaced(scans: Sequence[LabelledScan], most: int) -> list[LabelledScan]:
    """At most `most` scans, spread over the whole list."""
    return [scans[i] for i in np.linspace(0, len(scans) - 1, min(most, len(scans))).round().astype(int)]


def _semantickitti(root: Path) -> Iterator[LabelledScan]:
    """Sequences with no labels folder are the benchmark's test set."""
    for pattern in ("dataset/sequences/*/labels", "sequences/*/labels", "*/labels", "labels"):
        for labels in root.absolute().glob(pattern):
            for path in labels.parent.glob("velodyne/[!.]*.bin"):
                yield LabelledScan(labels.parent.name, path, labels / f"{path.stem}.label")


def _nuscenes(root: Path) -> Iterator[LabelledScan]:
    """A sequence is a scene. Where v1.0-mini lies beside the full set, its scans count once."""
    found = {}
    for index in sorted(root.glob("v1.0-*/lidarseg.json")):
        try:
            labels, sweeps, samples, scenes = (
                {record["token"]: record for record in json.loads(index.with_stem(table).read_bytes())}
                for table in ("lidarseg", "sample_data", "sample", "scene")
            )
            for record in labels.values():
                sweep = sweeps[record["sample_data_token"]]
                scene = scenes[samples[sweep["sample_token"]]["scene_token"]]["name"]
                paths = root / sweep["filename"], root / record["filename"]
                found[record["token"]] = LabelledScan(scene, *paths)
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{index.parent} does not hold valid nuScenes tables: {error!r}") from None
    return iter(found.values())


def _side_by_side(root: Path) -> Iterator[LabelledScan]:
    """A sequence is a file's name up to any double underscore, as in nuScenes."""
    for path in root.glob("[!.]*.bin"):
        stem = path.stem.removesuffix(".pcd")
        for labels in (root / f"{stem}.label", root / f"{stem}_lidarseg.bin"):
            if labels.is_file():
                yield LabelledScan(stem.partition("__")[0], path, labels)
                break
