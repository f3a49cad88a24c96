"""Scores of the camera detector on labelled images, and a page with a picture of each mistake."""

from collections import defaultdict
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np

from crosswalk_tracker.camera import detector
from crosswalk_tracker.camera.overlay import GREEN, RED, as_canvas, outline
from crosswalk_tracker.camera.settings import CameraSettings
from crosswalk_tracker.lab.evaluation.labels import Label, Verdict, judge, read_labels
from perception_io.console import progress
from perception_io.html.page import Page, jpeg
from perception_io.messages.images import read_image
from perception_io.messages.readings import Frame

MAX_PICTURES = 200  # Of each kind of mistake. A browser copes with no more in one page.
YELLOW, BLUE, GREY = (0, 215, 255), (255, 170, 60), (170, 170, 170)


@dataclass
class Tally:
    images: int = 0
    labels: int = 0
    found: int = 0
    right: int = 0
    false: int = 0

    def add(self, verdict: Verdict, label: Label) -> None:
        self.images += 1
        self.labels += len(verdict.found)
        self.found += sum(verdict.found)
        self.right += verdict.right.count(True) if label.complete else 0
        self.false += verdict.right.count(False)

    def scores(self) -> dict[str, float]:
        """With no detection, none is false; with no label, none is missed."""
        precision = self.right / (self.right + self.false) if self.right + self.false else 1.0
        recall = self.found / self.labels if self.labels else 1.0
        f1 = 2 * precision * recall / (precision + recall) if precision + recall else 0.0
        return {"f1": f1, "precision": precision, "recall": recall}


def evaluate_images(folders: list[Path], settings: CameraSettings, out: Path) -> dict[str, float]:
    """Write `out/report.html` and return the scores over all images."""
    labels = read_labels(folders)
    total, places = Tally(), defaultdict[str, Tally](Tally)
    mistakes: dict[str, list[tuple[bytes, str]]] = {"Misses": [], "False detections": []}
    for path, label in progress(labels.items(), "Detecting", len(labels)):
        pixels = read_image(path)
        work = detector.finish(detector.start("camera", Frame(0, "", pixels), settings))
        verdict = judge([crosswalk.polygon_px for crosswalk in work.crosswalks], label, pixels.shape)
        total.add(verdict, label)
        places[label.place].add(verdict, label)
        wrong = False in verdict.found, False in verdict.right
        for pictures, shown in zip(mistakes.values(), wrong, strict=True):
            if shown and len(pictures) < MAX_PICTURES:
                caption = f"{path.name}, {label.place}. {work.blind_reason}"
                pictures.append((jpeg(_draw(pixels, label, work, verdict)), caption))

    page = Page(
        "Camera evaluation",
        "A detection is right when half of it lies on labels, and is not counted when half lies on labels "
        "and ignored regions together. A label is found when right detections cover 30% of it.",
    )
    page.facts({name: f"{value:.3f}" for name, value in total.scores().items()} | vars(total))
    page.section("Places")
    page.table(
        ["place", *vars(total), *total.scores()],
        [
            [place, *astuple(tally), *(f"{v:.2f}" for v in tally.scores().values())]
            for place, tally in sorted(places.items())
        ],
    )
    key = "Labels: yellow if missed, blue if found. Detections: red if false, green if right. Grey: ignored."
    for heading, pictures in mistakes.items():
        cut = f" Only the first {MAX_PICTURES} images are shown." * (len(pictures) == MAX_PICTURES)
        page.section(heading, key + cut if pictures else "None.")
        page.pictures(pictures)
    page.write(out / "report.html")
    return total.scores() | vars(total)


def _draw(pixels: np.ndarray, label: Label, work: detector.Work, verdict: Verdict) -> np.ndarray:
    canvas = as_canvas(pixels)
    for polygon in label.ignore:
        outline(canvas, np.array(polygon), GREY)
    for polygon, found in zip(label.crosswalks, verdict.found, strict=True):
        outline(canvas, np.array(polygon), BLUE if found else YELLOW, "" if found else "missed")
    for crosswalk, right in zip(work.crosswalks, verdict.right, strict=True):
        colour = GREY if right is None else GREEN if right else RED
        outline(canvas, crosswalk.polygon_px, colour, f"{crosswalk.score:.2f}")
    return canvas
