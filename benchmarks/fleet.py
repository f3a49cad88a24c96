"""`crosswalk run` on a fleet of copies of one drive: one worker, two workers, and a rerun.

Times are those of the whole command. Generate the drive first: crosswalk generate --out DRIVE
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def seconds(*arguments):
    start_s = time.perf_counter()
    subprocess.run(
        [Path(sys.executable).with_name("crosswalk"), "run", *arguments], check=True, capture_output=True
    )
    return time.perf_counter() - start_s


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("drive", type=Path)
    parser.add_argument("--bags", type=int, default=8)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bags = Path(folder, "bags")
        for index in range(given.bags):
            shutil.copytree(given.drive.resolve(), bags / str(index), copy_function=os.symlink)
        one_s = seconds(bags, "--out", f"{folder}/one", "--workers", "1")
        two_s = seconds(bags, "--out", f"{folder}/two", "--workers", "2")
        again_s = seconds(bags, "--out", f"{folder}/two")
    print(f"one worker {one_s:.1f} s, two {two_s:.1f} s ({one_s / two_s:.2f}x), rerun {again_s:.1f} s")


if __name__ == "__main__":
    main()
