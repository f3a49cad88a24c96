"""Everything that can be chosen about a generated drive. The seed decides the rest."""

import random
from typing import Annotated, Any, Literal

from pydantic import Field

from perception_io.settings.group import Group


class DriveSpec(Group):
    """The defaults are a town street with two crossings, seen by a camera and a 64-beam LiDAR."""

    duration_s: float = Field(10.0, gt=0, le=3600, description="Length of the drive.")
    speed_kmh: float = Field(36.0, ge=0, le=130, description="Speed until the vehicle brakes.")

    crossings_m: tuple[Annotated[float, Field(ge=0, le=190)], ...] = Field(
        (50.0, 95.0), max_length=12, description="Where crossings begin. The street repeats every 204.8 m."
    )
    lanes: Literal[2, 3, 4] = Field(3, description="Lanes of 3.4 m, in both directions together.")
    curvature_per_m: float = Field(0.003, ge=0, le=0.0125, description="Of the tightest bend.")
    grade: float = Field(0.01, ge=-0.1, le=0.1, description="Mean slope; uphill is positive.")
    hills: float = Field(0.005, ge=0, le=0.03, description="How far the slope swings about its mean.")
    skew_deg: float = Field(0.0, ge=-35, le=35, description="Of the crossings' edges against the road.")
    wear: float = Field(0.2, ge=0, le=1, description="Roughly the share of paint that is worn off.")
    yellow: bool = Field(False, description="Paint the crossings yellow.")
    shadows: float = Field(0.45, ge=0, le=0.8, description="Share of the light that is lost in shade.")
    daylight: float = Field(1.0, ge=0.1, le=1.5, description="Brightness of the picture.")
    decoys: bool = Field(True, description="Arrows, lettering, hatching, railings and barriers.")
    cars: int = Field(6, ge=0, le=20, description="Cars standing in other lanes, some hiding a crossing.")

    pitching_deg: float = Field(0.5, ge=0, le=5, description="Peak of the body's pitching, up and down.")
    bump_deg: float = Field(0.0, ge=-10, le=10, description="Peak of one pitching event; + is nose down.")
    bump_at_s: float = Field(3.0, ge=0, description="When that event begins.")
    bump_s: float = Field(1.0, gt=0, description="How long it lasts.")
    odometry: Literal["full", "planar", "twist", "none"] = Field(
        "full", description="With attitude, without it, only a TwistStamped, or nothing."
    )

    camera_hz: float = Field(30.0, ge=0, le=500, description="0 for no camera.")
    width: int = Field(1280, ge=64, le=4096, description="Of the image.")
    height: int = Field(720, ge=64, le=4096, description="Of the image.")
    hfov_deg: float = Field(70.0, ge=20, le=120, description="The camera's horizontal field of view.")
    jpeg: bool = Field(True, description="CompressedImage rather than bgr8.")

    lidar_hz: float = Field(10.0, ge=0, le=100, description="0 for no LiDAR.")
    beams: int = Field(64, ge=16, le=128, description="64 give about 120,000 points a turn.")
    ringless: bool = Field(False, description="Scatter the beams anew in each scan.")
    sector_deg: float = Field(360.0, ge=30, le=360, description="The part of a turn, centred ahead.")
    point_times: bool = Field(False, description="Move during the sweep, and give each point its time.")

    @classmethod
    def varied(cls, seed: int, **fixed: Any) -> "DriveSpec":
        """Road, paint, light and sensors drawn from the seed, except for what `fixed` names."""
        draw = random.Random(seed)
        first_m = draw.uniform(45, 65)
        drawn = {
            "speed_kmh": draw.uniform(20, 60),
            "crossings_m": (first_m, first_m + draw.uniform(18, 70)),
            "lanes": draw.choice((2, 3, 4)),
            "curvature_per_m": draw.choice((0, draw.uniform(0, 0.008))),
            "grade": draw.uniform(-0.05, 0.05),
            "hills": draw.uniform(0, 0.015),
            "skew_deg": draw.choice((0, draw.uniform(-25, 25))),
            "wear": draw.uniform(0, 0.5),
            "yellow": draw.random() < 0.2,
            "shadows": draw.uniform(0.1, 0.65),
            "daylight": draw.uniform(0.5, 1.2),
            "cars": draw.randint(0, 10),
            "odometry": draw.choice(("full", "full", "planar")),
            "hfov_deg": draw.uniform(55, 90),
            "beams": draw.choice((16, 32, 64, 64, 128)),
            "ringless": draw.random() < 0.2,
            "point_times": draw.random() < 0.5,
        }
        return cls.model_validate(drawn | fixed)
