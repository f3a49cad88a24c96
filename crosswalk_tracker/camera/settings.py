"""Settings of the camera detector."""

from pydantic import Field, FilePath

from perception_io.settings.group import Group


class CameraSettings(Group):
    min_score: float = Field(0.5, ge=0, le=1, description="Candidates that score less are dropped.")
    check: FilePath | None = Field(
        None, description="Weights from `crosswalk train-camera`; by default the bundled ones."
    )
    hidden_m: float = Field(
        8.0,
        ge=0,
        le=30,
        description="Road this near the camera may be under the bonnet or roof, so it never counts as empty.",
    )
    mount_sigma_deg: float = Field(
        0.15, gt=0, le=15, description="How well the camera's pitch on the vehicle is calibrated."
    )
    pitch_sigma_deg: float = Field(
        0.5, gt=0, le=5, description="Unknown pitch of the vehicle against the road, without a LiDAR's plane."
    )
