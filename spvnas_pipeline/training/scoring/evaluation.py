"""`spvnas evaluate`: a model's IoU by class and by range."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from perception_io.console import print_table, progress
from perception_io.errors import InputError
from perception_io.html.chart import BLUE, RED, Chart
from perception_io.html.page import Page
from perception_io.outputs import replacing
from spvnas_pipeline.models.classes import UNLABELLED
from spvnas_pipeline.segmenter import Segmenter
from spvnas_pipeline.training.class_map import ClassMap, read_class_map
from spvnas_pipeline.training.data.dataset import LabelledScan, validation_scans
from spvnas_pipeline.training.scoring.metrics import RANGE_NAMES, Confusion
from spvnas_pipeline.training.settings import Recipe

COLUMNS = ("class", "points", "IoU", *RANGE_NAMES)


def evaluate(root: Path, recipe: Recipe, model: str | None, precision: str, out: Path | None) -> None:
    class_map, scans = read_class_map(recipe.data.classes), validation_scans(root, recipe.data)
    if not scans:
        raise InputError(f"{root}: data.validation is empty, so there is nothing to score")
    segmenter = Segmenter(model, precision, recipe.machine.device, recipe.machine.backend)
    confusion = score(segmenter, (scan.read(class_map) for scan in progress(scans, "Scoring")), class_map)
    print_table(COLUMNS, [["-" if cell is None else str(cell) for cell in row] for row in _table(confusion)])
    if out:
        _write_results(confusion, scans, model or "The bundled model", out)


def score(
    segmenter: Segmenter, scans: Iterable[tuple[np.ndarray, np.ndarray]], class_map: ClassMap
) -> Confusion:
    """Score points and their class numbers. The model's classes are matched to `class_map` by raw id."""
    ignore = {*class_map.ignore, UNLABELLED}.difference(*class_map.classes.values())
    outputs = ClassMap(classes=class_map.classes, ignore=tuple(ignore))
    confusion = Confusion(class_map.names)
    for points, truth in scans:
        confusion.add(points[:, :3], truth, outputs.numbers(segmenter.predict(points), "the model's output"))
    return confusion


def _table(confusion: Confusion) -> list[tuple]:
    """Rows under COLUMNS: each class, then the means. A class has no IoU where it has no points."""
    bands = (None, *range(len(RANGE_NAMES)))  # None is all ranges together.
    cells = [np.ma.array(confusion.iou(b).round(1), mask=confusion.points(b) == 0).tolist() for b in bands]
    means = [confusion.means(band) for band in bands]
    rows = list(zip(confusion.names, confusion.points().tolist(), *cells, strict=True))
    return rows + [(f"mean of {name}", None, *(round(mean[name], 1) for mean in means)) for name in means[0]]


def _write_results(confusion: Confusion, scans: Sequence[LabelledScan], model_name: str, out: Path) -> None:
    sequences = sorted({scan.sequence for scan in scans})
    page = Page("Segmentation scores", f"{model_name} on {len(scans)} scans of {', '.join(sequences)}.")
    page.facts({f"mIoU, {name}": mean for name, mean in confusion.means().items()})
    page.section("IoU by class and range", "In percent, over all points of all scans together.")
    page.table(COLUMNS, _table(confusion))
    page.section("Confusion", "Each row is a true class. A bar's width is the share of it given each label.")
    page.chart(_confusion_chart(confusion))
    results = {
        "miou": confusion.means(),
        "iou": dict(zip(confusion.names, confusion.iou().tolist(), strict=True)),
        "ranges": RANGE_NAMES,
        "confusion": confusion.counts.tolist(),
    }
    with replacing(out) as folder:
        folder.mkdir()
        page.write(folder / "scores.html")
        (folder / "scores.json").write_text(json.dumps(results))


def _confusion_chart(confusion: Confusion) -> Chart:
    classes = len(confusion.names)
    lanes = [f"{number} {name}" for number, name in enumerate(confusion.names)]
    chart = Chart("predicted class", x_range=(-0.5, classes - 0.5), lanes=lanes)
    shares = confusion.matrix()[:, :classes] / np.maximum(confusion.points(), 1)[:, None]
    for truth, label in np.argwhere(shares >= 0.01):
        share, colour = shares[truth, label], BLUE if truth == label else RED
        chart.bars(lanes[truth], label - share / 2, label + share / 2, colour=colour, faint=True)
        chart.note(label, -truth - 0.35, f"{share:.0%}")
    return chart
