"""A cloud message with labels added, for the node and for bags alike."""

from typing import Any

import numpy as np

from perception_io.clouds import cloud_fields, decode_cloud, with_fields
from spvnas_pipeline.segmenter import Segmenter


def labelled_cloud(segmenter: Segmenter, message: Any) -> dict[str, Any]:
    """All but the header of a PointCloud2: the input's points, with `label`, `confidence` and `rgb`."""
    labels, confidence = segmenter.segment(decode_cloud(message).points())
    rgb = segmenter.colours(labels).view(np.float32)  # PCL's convention: packed bytes in a float
    return cloud_fields(with_fields(message, label=labels, confidence=confidence, rgb=rgb))
