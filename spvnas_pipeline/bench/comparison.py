"""One model in each precision and on each peer, as a table."""

from collections.abc import Sequence
from statistics import median

import numpy as np

from perception_io.console import print_table, progress
from perception_io.errors import InputError
from spvnas_pipeline.bench.measure import STAGES, arithmetic_limit_gmacs, peak_memory_mb, stage_ms, typical_ms
from spvnas_pipeline.models.wiring import parameter_count
from spvnas_pipeline.segmenter import Segmenter

NO_DETAILS = [""] * (1 + len(STAGES))


def compare(segmenters: dict[str, Segmenter], scans: Sequence[np.ndarray], passes: int, peers: bool) -> None:
    """Time segmenters of one model, named by the precision asked for, from points to labels."""
    ours = {f"auto ({each.precision})" if name == "auto" else name: each for name, each in segmenters.items()}
    first = next(iter(ours.values()))
    if not all(macs := [first.macs(points) for points in scans]):
        raise InputError(f"scan {macs.index(0) + 1} has no points to time")
    gmacs = median(macs) / 1e9
    for segmenter in progress(ours.values(), "compiling"):
        segmenter.warm_up()
    before_mb = peak_memory_mb()
    our_ms = {name: typical_ms(ours[name].predict, scans, passes) for name in progress(ours, "timing")}
    added_mb = peak_memory_mb() - before_mb
    details = {name: _details(ours[name], scans, 1e3 * gmacs / ms) for name, ms in our_ms.items()}

    peer_ms = {}
    if peers:  # They come last, because their idle threads spin.
        from spvnas_pipeline.bench.peers import installed_peers

        found = installed_peers(first.model, first.threads.count)
        peer_ms = {name: typical_ms(found[name], scans, passes) for name in progress(found, "peers")}

    millions, points = parameter_count(first.model.architecture) / 1e6, round(median(map(len, scans)))
    print(f"{millions:.2f} M parameters; a scan has {points:,} points", end=" ")
    print(f"and takes {gmacs:.1f} GMAC; threads: {first.threads.count}; times in ms\n")
    fastest = min(peer_ms, key=lambda name: peer_ms[name], default="")
    rows = []
    for name, ms in (our_ms | peer_ms).items():
        speed_up = f"{peer_ms[fastest] / ms:.1f}x" if fastest else ""
        rows.append((name, f"{ms:.1f}", speed_up, *details.get(name, NO_DETAILS)))
    print_table(("engine", "total", f"against {fastest}" if fastest else "", "of limit", *STAGES), rows)
    print(f"Labelling added {added_mb:.0f} MB to the peak memory.")
    if peer_ms:
        print("Peers run only the voxel branch, in fp32.")


def _details(segmenter: Segmenter, scans: Sequence[np.ndarray], gmacs_per_s: float) -> list[str]:
    """The share of the arithmetic limit and each stage's time, which only the native CPU path has."""
    if (segmenter.backend, segmenter.device) != ("native", "cpu"):
        return NO_DETAILS
    share = gmacs_per_s / arithmetic_limit_gmacs(segmenter.threads, segmenter.precision)
    return [f"{share:.0%}", *(f"{ms:.1f}" for ms in stage_ms(segmenter, scans).values())]
