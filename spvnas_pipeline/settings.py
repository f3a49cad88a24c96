"""Settings of LiDAR segmentation."""

from typing import Literal

from pydantic import Field

from perception_io.settings.group import Group

Precision = Literal["auto", "fp32", "bf16", "int16", "int8"]


class SegmentationSettings(Group):
    model: str = Field(
        default="", description="Model file, upstream folder or Hugging Face name; empty for the bundled one."
    )
    precision: Precision = Field(
        default="auto", description="Number format on the CPU; auto keeps fp32's labels."
    )
    device: Literal["auto", "cpu", "cuda"] = Field(default="auto", description="Where the network runs.")
    threads: int = Field(
        default=0, ge=0, le=256, description="CPU threads; 0 for one per available core, up to 8."
    )
