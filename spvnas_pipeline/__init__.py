"""A label for every LiDAR point, from sparse point-voxel networks."""

from typing import Any

__all__ = ["Segmenter"]


def __getattr__(name: str) -> Any:
    """Import `Segmenter` when it is asked for, so that the command line and the settings load quickly."""
    if name != "Segmenter":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from spvnas_pipeline.segmenter import Segmenter

    return Segmenter
