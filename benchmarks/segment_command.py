"""What `spvnas segment` adds to `Segmenter.predict`: at the start, and for each scan of a folder or a bag."""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from perception_io.clouds import cloud_fields
from perception_io.messages.topics import POINT_CLOUD
from perception_io.recordings.bag_writer import BagWriter
from perception_io.scans.files import open_scan
from spvnas_pipeline import Segmenter

FEW, MANY = 1, 41


def command_s(source, model):
    with tempfile.TemporaryDirectory() as out:
        command = [
            Path(sys.executable).with_name("spvnas"),
            "segment",
            source,
            "--out",
            out,
            "--model",
            model,
        ]
        start_s = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        return time.perf_counter() - start_s


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scan", type=Path, help="A KITTI .bin file.")
    parser.add_argument("--model", default="")
    given = parser.parse_args()
    scan, file = open_scan(given.scan)
    segmenter, points = Segmenter(given.model), scan.points()
    spent_s = []
    for _ in range(MANY):
        start_s = time.perf_counter()
        segmenter.predict(points)
        spent_s.append(time.perf_counter() - start_s)
    predict_ms = 1e3 * np.median(spent_s)
    print(f"Segmenter.predict: {predict_ms:.1f} ms for {len(points):,} points")

    with tempfile.TemporaryDirectory() as folder:
        for count in (FEW, MANY):
            Path(folder, f"files{count}").mkdir()
            with BagWriter(Path(folder, f"bag{count}"), "mcap") as writer:
                for index in range(count):
                    shutil.copyfile(given.scan, Path(folder, f"files{count}", f"{index}.bin"))
                    writer.write("/points", POINT_CLOUD, index, cloud_fields(file.records))
        for kind in ("files", "bag"):
            few_s, many_s = (
                min(command_s(f"{folder}/{kind}{count}", given.model) for _ in range(2))
                for count in (FEW, MANY)
            )
            each_ms = 1e3 * (many_s - few_s) / (MANY - FEW)
            print(f"{kind}: first {few_s:.2f} s, then {each_ms:.1f} ms ({each_ms / predict_ms - 1:+.0%})")


if __name__ == "__main__":
    main()
