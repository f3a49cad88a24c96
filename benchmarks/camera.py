"""The camera detector beside OpenCV's Canny and probabilistic Hough, on one core and the same frames.

Frames are 1280 x 720 BGR, already decoded. The peer is timed on the whole frame, as it is usually run, and on
only the scanlines below the horizon, which are all that the detector reads.
"""

import argparse
import time
from pathlib import Path

import cv2
import numpy as np

from crosswalk_tracker.camera import detector
from crosswalk_tracker.camera.settings import CameraSettings
from crosswalk_tracker.lab.simulation.drive import START_NS, Drive
from crosswalk_tracker.lab.simulation.spec import DriveSpec
from perception_io.console import print_table
from perception_io.messages.calibration import CameraModel
from perception_io.messages.readings import Frame
from perception_io.messages.transforms import OPTICAL, pose_matrix

SIZE = 1280, 720
LENS, MOUNT = CameraModel.from_fov(*SIZE, 70), pose_matrix((0, 0, 1.5), (0, 0, 0)) @ OPTICAL
SETTINGS = CameraSettings()


def start(pixels):
    return detector.start("camera", Frame(0, "", pixels), SETTINGS, LENS, MOUNT)


def canny_hough(pixels):
    edges = cv2.Canny(cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY), 50, 150)
    return cv2.HoughLinesP(edges, 1, np.pi / 180, 50, minLineLength=30, maxLineGap=10)


def row(name, frames):
    top_px = start(frames[0]).top_px
    methods = (
        lambda pixels: detector.finish(start(pixels)),
        lambda pixels: detector.finish(detector.start("camera", Frame(0, "", pixels), SETTINGS)),
        canny_hough,
        lambda pixels: canny_hough(pixels[top_px:]),
    )
    times_ms = np.empty((3, len(methods), len(frames)))
    for attempt, method, index in np.ndindex(times_ms.shape):
        start_s = time.perf_counter()
        methods[method](frames[index])
        times_ms[attempt, method, index] = 1e3 * (time.perf_counter() - start_s)
    best_ms = times_ms.min(axis=0)
    return [name, *(f"{np.median(ms):.2f} / {np.percentile(ms, 95):.2f}" for ms in best_ms)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=Path, help="a folder with JPEG files below it, to time as well")
    images = parser.parse_args().images
    cv2.setNumThreads(1)
    detector.warm_up()
    drives = (Drive(seed, DriveSpec.varied(seed)) for seed in range(2000, 2008))
    generated = [drive.picture(START_NS + second * 10**9) for drive in drives for second in range(8)]
    rows = [row(f"{len(generated)} generated", generated)]
    if images:
        real = [cv2.resize(cv2.imread(str(path)), SIZE) for path in sorted(images.rglob("*.jpg"))]
        rows.append(row(f"{len(real)} recorded", real))
    columns = ["ours, metres", "ours, pixels only", "Canny + Hough", "the same, road only"]
    print_table(["median / p95, ms", *columns], rows)


if __name__ == "__main__":
    main()
