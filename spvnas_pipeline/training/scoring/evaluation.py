"""`spvnas evaluate`: a model's IoU by class and by range."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from perception_io.html.chart import BLUE, RED, Chart
from perception_io.html.page import Page
from perception_io.outputs import replacing
from spvnas_pipeline.models.classes import UNLABELLED
from spvnas_pipeline.segmenter import Segmenter
from spvnas_pipeline.training.class_map import ClassMap
from spvnas_pipeline.training.data.dataset import LabelledScan
from spvnas_pipeline.training.scoring.metrics import RANGE_NAMES, Confusion

BANDS = (None, *range(len(RANGE_NAMES)))
COLUMNS = ("class", "points", "IoU", *RANGE_NAMES)


def score(
    segmenter: Segmenter, scans: Iterable[tuple[np.ndarray, np.ndarray]], class_map: ClassMap
) -> Confusion:
    """Score points and their class numbers. The model's classes are matched to `class_map` by raw id."""
    outputs = ClassMap(
        classes=class_map.classes, ignore=tuple({*class_map.ignore, UNLABELLED} - class_map.raw_ids)
    )
    confusion = Confusion(class_map.names)
    for points, truth in scans:
        confusion.add(points[:, :3], truth, outputs.numbers(segmenter.predict(points), "the model's output"))
    return confusion


def table(confusion: Confusion) -> list[tuple]:
    """Rows under COLUMNS: each class, then the means. A class has no IoU where it has no points."""
    cells = [np.ma.array(confusion.iou(b).round(1), mask=confusion.points(b) == 0).tolist() for b in BANDS]
    means = [confusion.means(band) for band in BANDS]
    rows = list(zip(confusion.names, confusion.points().tolist(), *cells, strict=True))
    return rows + [(f"mean of {name}", None, *(round(mean[name], 1) for mean in means)) for name in means[0]]


def write_results(confusion: Confusion, scans: Sequence[LabelledScan], model_name: str, out: Path) -> None:
    sequences = sorted({scan.sequence for scan in scans})
    page = Page("Segmentation scores", f"{model_name} on {len(scans)} scans of {', '.join(sequences)}.")
    page.facts({f"mIoU, {name}": mean for name, mean in confusion.means().items()})
    page.section("IoU by class and range", "In percent, over all points of all scans together.")
    page.table(COLUMNS, table(confusion))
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
        share = shares[truth, label]
        chart.bars(
            lanes[truth],
            label - share / 2,
            label + share / 2,
            colour=BLUE if truth == label else RED,
            faint=True,
        )
        chart.note(label, -truth - 0.35, f"{share:.0%}")
    return chart
