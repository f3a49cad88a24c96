"""Settings of the LiDAR detector."""

from pydantic import Field

from perception_io.settings.group import Group


class LidarSettings(Group):
    max_range_m: float = Field(55, ge=10, le=100, description="How far ahead the road is searched.")
    half_width_m: float = Field(18, ge=6, le=40, description="How far to each side the road is searched.")
    accumulate_scans: int = Field(
        24, ge=1, le=60, description="The most scans that odometry joins, to fill the gaps between rings."
    )
