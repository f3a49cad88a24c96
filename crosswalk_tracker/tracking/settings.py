"""Settings of the tracker."""

from pydantic import Field

from perception_io.settings.group import Group


class TrackerSettings(Group):
    vehicle_width_m: float = Field(1.9, gt=0, le=5, description="Width of the corridor of path_distance.")
    confirm_evidence: float = Field(
        1.6,
        gt=0,
        le=5,
        description="Evidence that confirms a crossing. Each sensor adds its detection's score per 0.1 s.",
    )
    max_delay_ms: float = Field(
        500, ge=50, le=2000, description="Older detections are refused, and their sensor's clock is blamed."
    )
    silence_ms: float = Field(
        400, ge=50, le=5000, description="A sensor is blind after this long, or 1.5 of its periods, unheard."
    )
    max_tracks: int = Field(32, ge=1, le=256, description="Past this many, the farthest are dropped.")
