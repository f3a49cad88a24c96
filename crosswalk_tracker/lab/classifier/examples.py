"""Labelled bars: what the first stages find in altered copies of labelled images."""

from typing import NamedTuple

import cv2
import numpy as np

from crosswalk_tracker.camera import detector
from crosswalk_tracker.camera.classifier import features
from crosswalk_tracker.camera.settings import CameraSettings
from crosswalk_tracker.camera.stripes.bars import centre_at, height_of, period_at
from crosswalk_tracker.camera.stripes.picture import Picture
from crosswalk_tracker.lab.evaluation.labels import Label, mask

TRUE_WEIGHT = 2.0  # Of a group that covers half its crossing, shared among its bars. Less weighs far less.
UNSURE_WEIGHT = 0.25  # Of a false group in an image whose labels may omit a crossing.
ON_LABEL, OFF_LABEL = 0.6, 0.2  # The share of a bar's length on a label that makes it true, or false.
MIN_COVER = 0.12  # A true group that covers less of its crossing is a fragment, and is left out.


class Examples(NamedTuple):
    features: np.ndarray
    truth: np.ndarray
    weights: np.ndarray


def altered(grey: np.ndarray, label: Label, rng: np.random.Generator) -> tuple[np.ndarray, Label]:
    """The same street through another camera.

    A vertical stretch is a change of camera height and a shear is a step sideways, so road stays road.
    """
    height, width = grey.shape
    size = min(1.0, rng.uniform(400, 2000) / width) * np.array([width, height])
    zoom, roll = rng.choice((1.0, rng.uniform(1.0, 1.8))), rng.normal(0, 0.04)
    stretch = np.array([[rng.choice((-1, 1)), rng.normal(0, 0.3)], [0, np.exp(rng.normal(0, 0.2))]])
    linear = size[0] / width * zoom * np.array([[1, -roll], [roll, 1]]) @ stretch
    centre = np.array([width, height]) * (0.5 + (1 - 1 / zoom) * rng.uniform((-0.5, 0), (0.5, 0.4)))
    shift = size / 2 - linear @ centre
    frame_size = int(size[0]), int(size[1])
    grey = cv2.warpAffine(grey, np.column_stack([linear, shift]), frame_size, borderMode=cv2.BORDER_REPLICATE)

    if rng.random() < 0.4:
        grey = cv2.GaussianBlur(grey, (0, 0), rng.uniform(0.5, 1.6))
    tone = (np.arange(256) / 255) ** np.exp(rng.normal(0, 0.3)) * rng.uniform(120, 320) + rng.uniform(0, 30)
    grey = cv2.LUT(grey, np.clip(tone, 0, 255).astype(np.uint8))
    if rng.random() < 0.3:
        grey = cv2.add(grey, rng.integers(rng.integers(4, 16), size=grey.shape, dtype=np.uint8))
    if rng.random() < 0.4:
        packed = cv2.imencode(".jpg", grey, (cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(25, 90))))[1]
        grey = np.asarray(cv2.imdecode(packed, cv2.IMREAD_GRAYSCALE))
    moved = {
        name: [np.array(outline) @ linear.T + shift for outline in getattr(label, name)]
        for name in ("crosswalks", "ignore")
    }
    return grey, label.model_copy(update=moved)


def examples(pixels: np.ndarray, label: Label, weight: float = 1.0) -> Examples:
    """One image's bars, less those that lie partly on a crossing or belong to a fragment of one."""
    picture = Picture.of(pixels, int(detector.SKY_SHARE * len(pixels)))
    work = detector.Work("", 0, CameraSettings(), None, picture=picture)
    bars = detector.group_stripes(detector.pair_edges(detector.find_segments(work))).bars
    if not len(bars):
        return Examples(np.empty((0, features.COUNT), np.float32), np.empty(0, bool), np.empty(0))

    v = bars["top"] + height_of(bars) * np.linspace(0.1, 0.9, 5)[:, None]
    points = np.rint(picture.to_frame(centre_at(bars, v), v)).astype(int)
    u_px, v_px = np.clip(points, 0, np.array(pixels.shape[1::-1]) - 1).T
    labelled = mask(pixels.shape, label.crosswalks)
    truth = labelled[v_px, u_px].mean(axis=1) >= ON_LABEL
    false = mask(pixels.shape, label.crosswalks + label.ignore)[v_px, u_px].mean(axis=1) < OFF_LABEL

    group, label_px = bars["group"], max(1, int(np.count_nonzero(labelled))) / max(1, len(label.crosswalks))
    areas = height_of(bars) * period_at(bars, v[2])
    cover = np.bincount(group, areas * truth) * picture.scale_u * picture.scale_v / label_px
    usable = (cover > MIN_COVER) & (np.bincount(group, truth) >= 2)
    true_weights = (TRUE_WEIGHT * np.minimum(2 * cover, 1) ** 3 * usable)[group]
    false_weights = false * np.maximum(true_weights, 1 if label.complete else UNSURE_WEIGHT)
    weights = np.where(truth, true_weights, false_weights) / np.bincount(group)[group]
    keep = weights > 0
    described = features.describe(bars, picture)[keep].astype(np.float32)
    return Examples(described, truth[keep], weight * weights[keep])
