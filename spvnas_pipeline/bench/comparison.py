"""One model in each precision and on each peer, as a table."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median

import numpy as np

from perception_io.console import print_table, progress
from perception_io.errors import InputError
from spvnas_pipeline.bench.measure import STAGES, arithmetic_limit_gmacs, peak_memory_mb, stage_ms, typical_ms
from spvnas_pipeline.models.wiring import parameter_count
from spvnas_pipeline.segmenter import Segmenter


@dataclass
class Timing:
    name: str
    ms: float
    share_of_limit: float | None = None
    stage_ms: dict[str, float] = field(default_factory=dict)


@dataclass
class Comparison:
    parameters: int
    points: int
    gmacs: float
    threads: int
    added_memory_mb: float
    ours: list[Timing]
    peers: list[Timing]

    def show(self) -> None:
        print(f"{self.parameters / 1e6:.2f} M parameters; a scan has {self.points:,} points", end=" ")
        print(f"and takes {self.gmacs:.1f} GMAC; threads: {self.threads}; times in ms\n")
        fastest = min(self.peers, key=lambda peer: peer.ms, default=None)
        rows = [
            (
                timing.name,
                f"{timing.ms:.1f}",
                f"{fastest.ms / timing.ms:.1f}x" if fastest else "",
                f"{timing.share_of_limit:.0%}" if timing.share_of_limit else "",
                *(f"{timing.stage_ms[stage]:.1f}" if timing.stage_ms else "" for stage in STAGES),
            )
            for timing in self.ours + self.peers
        ]
        against = f"against {fastest.name}" if fastest else ""
        print_table(("engine", "total", against, "of limit", *STAGES), rows)
        print(f"Labelling added {self.added_memory_mb:.0f} MB to the peak memory.")
        if self.peers:
            print("Peers run only the voxel branch, in fp32.")


def compare(
    segmenters: dict[str, Segmenter], scans: Sequence[np.ndarray], passes: int, peers: bool
) -> Comparison:
    """Time segmenters of one model, named by the precision asked for, from points to labels."""
    first = next(iter(segmenters.values()))
    if not all(macs := [first.macs(points) for points in scans]):
        raise InputError(f"scan {macs.index(0) + 1} has no points to time")
    gmacs = median(macs) / 1e9
    for segmenter in progress(segmenters.values(), "compiling"):
        segmenter.warm_up()
    before_mb = peak_memory_mb()
    ours = []
    for asked, segmenter in progress(segmenters.items(), "timing"):
        name = f"auto ({segmenter.precision})" if asked == "auto" else asked
        ours.append(Timing(name, typical_ms(segmenter.predict, scans, passes)))
    added_mb = peak_memory_mb() - before_mb
    for timing, segmenter in zip(ours, segmenters.values(), strict=True):
        if (segmenter.backend, segmenter.device) == ("native", "cpu"):
            limit = arithmetic_limit_gmacs(segmenter.threads, segmenter.precision)
            timing.share_of_limit = 1e3 * gmacs / timing.ms / limit
            timing.stage_ms = stage_ms(segmenter, scans)

    others = []
    if peers:  # They come last, because their idle threads spin.
        from spvnas_pipeline.bench.peers import installed_peers

        found = list(installed_peers(first.model, first.threads.count))
        others = [Timing(name, typical_ms(label, scans, passes)) for name, label in progress(found, "peers")]
    points = round(median(map(len, scans)))
    parameters = parameter_count(first.model.architecture)
    return Comparison(parameters, points, gmacs, first.threads.count, added_mb, ours, others)
