"""Start-up time of the commands, and speed and memory of `crosswalk run` on one core.

The drives are generated: 1280 x 720 JPEG at 30 Hz, and full scans at 10 Hz.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from crosswalk_tracker.lab.simulation.drive import Drive
from crosswalk_tracker.lab.simulation.spec import DriveSpec

COMMANDS = Path(sys.executable).parent


def measure(*command: object) -> tuple[float, float]:
    """Seconds, and peak memory in MB."""
    start_s = time.perf_counter()
    child = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{command} failed")
    return time.perf_counter() - start_s, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, nargs="+", default=[10, 100], help="Length of each drive.")
    parser.add_argument("--bags", type=Path, help="Keep the generated bags in this folder, and reuse them.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bags = {seconds: (options.bags or Path(scratch)) / f"{seconds:g}s" for seconds in options.seconds}
        for seconds, bag in bags.items():
            if not bag.exists():
                Drive(7, DriveSpec(duration_s=seconds)).write(bag)
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        for name in ("crosswalk", "spvnas"):
            print(
                f"{name} --help: {sorted(measure(COMMANDS / name, '--help')[0] for _ in range(5))[2]:.2f} s"
            )
        run = [COMMANDS / "crosswalk", "run", "--out", Path(scratch, "out")]
        measure(*run, bags[min(bags)])  # fills the kernel cache
        for seconds, bag in bags.items():
            took_s, peak_mb = measure(*run, bag)
            print(f"run on {seconds:g} s: {seconds / took_s:.1f}x real time, {peak_mb:.0f} MB")


if __name__ == "__main__":
    main()
