"""The CPUs that this process may use, which in a container are fewer than the machine has."""

import os


def usable_cpus() -> set[int]:
    return os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set(range(os.cpu_count() or 1))
