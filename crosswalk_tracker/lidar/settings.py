"""Settings of the LiDAR detector."""

from pydantic import Field

from perception_io.settings import Group


class LidarSettings(Group):
    max_range_m: float = Field(55, ge=10, le=100, description="How far ahead the road is searched.")
    half_width_m: float = Field(18, ge=4, le=40, description="How far to each side the road is searched.")
    accumulate_ms: float = Field(
        800, ge=0, le=3000, description="Scans this recent are joined through odometry, to fill ring gaps."
    )
