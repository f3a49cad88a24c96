"""The sparse engine on SPVCNN at `cr` 0.5 and 5 cm, from points to labels, on two threads.

Scans are `.bin` files in KITTI's layout; without any, generated ones are used. The peers come from
scripts/install_minkowski.sh.
"""

import os
from pathlib import Path
from typing import Annotated

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # MinkowskiEngine is fastest with only its own threads.

import numpy as np
import typer

from perception_io.console import new_app, print_table, run
from spvnas_pipeline import Segmenter
from spvnas_pipeline.bench.comparison import compare
from spvnas_pipeline.bench.inputs import random_spvcnn, read_or_generate
from spvnas_pipeline.bench.measure import peak_memory_mb, typical_ms

THREADS = 2
Scans = Annotated[list[Path] | None, typer.Argument()]
app = new_app(__doc__)


@app.command()
def peers(scans: Scans = None, precisions: str = "fp32,auto,bf16,int8", passes: int = 3) -> None:
    """Each precision, and the bundled model, beside spconv and MinkowskiEngine."""
    model = random_spvcnn(0.5)
    segmenters = {name: Segmenter(model, name, "cpu", threads=THREADS) for name in precisions.split(",")}
    bundled_ms = typical_ms(
        Segmenter(device="cpu", threads=THREADS).predict, read_or_generate(scans), passes + 1
    )
    compare(segmenters, read_or_generate(scans), passes, peers=True)
    print(f"The bundled model takes {bundled_ms:.1f} ms.")


@app.command()
def scaling(scans: Scans = None, precision: str = "auto") -> None:
    """Time and memory from a wedge of one scan to ten scans side by side."""
    segmenter = Segmenter(random_spvcnn(0.5), precision, "cpu", threads=THREADS)
    segmenter.warm_up()
    by_azimuth = [scan[np.arctan2(scan[:, 1], scan[:, 0]).argsort()] for scan in read_or_generate(scans)]
    shifts = np.array([(170 * (n % 4), 170 * (n // 4), 0, 0) for n in range(12)], np.float32)
    points = np.concatenate([by_azimuth[n % len(by_azimuth)] + shift for n, shift in enumerate(shifts)])
    rows, before_mb = [], peak_memory_mb()
    for count in (10_000, 40_000, 120_000, 400_000, 1_200_000):
        ms, added_mb = typical_ms(segmenter.predict, [points[:count]], 3), peak_memory_mb() - before_mb
        rows.append((count, ms, added_mb))
    print_table(
        ("points", "GMAC", "ms", "µs a point", "MB added"),
        [
            (
                f"{n:,}",
                f"{segmenter.macs(points[:n]) / 1e9:.1f}",
                f"{ms:.1f}",
                f"{1e3 * ms / n:.2f}",
                f"{mb:.0f}",
            )
            for n, ms, mb in rows
        ],
    )


@app.command()
def agreement(scans: Scans = None, model: str = "") -> None:
    """The share of points on which each precision gives fp32's label, by default with the bundled model."""

    def labels(precision: str) -> np.ndarray:
        return np.concatenate(list(map(Segmenter(model, precision, "cpu").predict, read_or_generate(scans))))

    exact = labels("fp32")
    rows = [(name, f"{(labels(name) == exact).mean():.2%}") for name in ("int16", "bf16", "int8")]
    print_table(("precision", "agreement"), rows)


@app.command()
def scatter(scans: Scans = None) -> None:
    """Pooling 32 channels into 20 cm voxels, beside torch-scatter and PyTorch."""
    import torch
    import torch_scatter

    from spvnas_pipeline.sparse import functional

    torch.set_num_threads(THREADS)
    xyz = torch.from_numpy(read_or_generate(scans)[0][:, :3])
    values = torch.randn(len(xyz), 32)
    voxels, index = functional.voxelize(xyz, values, 0.2)
    blank, spread = torch.zeros_like(voxels.features), index[:, None].expand_as(values)
    functions = {
        "ours, mean": lambda _: functional.scatter_mean(values, index),
        "ours, max": lambda _: functional.scatter_max(values, index),
        "torch-scatter, mean": lambda _: torch_scatter.scatter_mean(values, index, 0),
        "torch-scatter, max": lambda _: torch_scatter.scatter_max(values, index, 0),
        "PyTorch, mean": lambda _: blank.scatter_reduce(0, spread, values, "mean", include_self=False),
        "PyTorch, max": lambda _: blank.scatter_reduce(0, spread, values, "amax", include_self=False),
    }
    print_table(("", "ms"), [(name, f"{typical_ms(f, [None], 15):.2f}") for name, f in functions.items()])


if __name__ == "__main__":
    run(app)
