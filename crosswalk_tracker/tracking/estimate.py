"""The tracker's answer at one tick."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from crosswalk_tracker.core.observation import Detection
from crosswalk_tracker.core.outline import Outline, first_contact, outline_of, parallelogram

State = Literal["crossing", "on_crossing", "clear", "blind"]

TENTATIVE, CONFIRMED, LOST = range(3)
"""A track's state. A lost one was confirmed, but is out of sight with no ego motion to carry it."""

TRACK_FIELDS = np.dtype(
    [
        ("x", "f4"),  # With y and z, the middle of the near edge. The outline is as in `Detection`.
        ("y", "f4"),
        ("z", "f4"),
        ("id", "u4"),
        ("state", "u4"),
        ("heading_rad", "f4"),
        ("stripe_rad", "f4"),
        ("width_m", "f4"),
        ("depth_m", "f4"),
        ("sigma_m", "f4"),  # Of the near edge, along its normal.
        ("distance_m", "f4"),  # As in `Estimate`, for this track alone; infinite if it is not in the way.
        ("path_distance_m", "f4"),
        ("age_ms", "f4"),  # Since the stamp of its latest detection.
        ("lifetime_ms", "f4"),  # Since the stamp of its first.
        ("sensors", "u4"),  # Bit k is set if the k-th sensor has detected it.
    ]
)


@dataclass(frozen=True)
class Estimate:
    """Distances are from the bumper: 0 on a crossing, +Inf when clear, NaN when blind."""

    stamp_ns: int
    state: State
    distance_m: float
    """Along the base frame's +x axis."""
    path_distance_m: float
    """Along a vehicle-wide corridor that is bent by the yaw rate. NaN when reversing."""
    sigma_m: float
    """NaN unless the distance is finite, like `path_sigma_m`."""
    path_sigma_m: float
    max_range_m: float
    """How far the road is seen, and never less than a finite distance."""
    track_id: int | None
    age_ms: float
    """Since the stamp of the latest frame behind the answer; NaN when blind."""
    tracks: np.ndarray
    """`TRACK_FIELDS` in the base frame, nearest first."""
    notes: tuple[str, ...]
    """What is wrong, for the diagnostics. A note's text stays the same while its cause lasts."""


def ahead_m(detection: Detection, front_offset_m: float) -> float | None:
    """The distance along +x from the bumper to a detection, or None if that ray misses it."""
    contact = first_contact(outline_of(detection), complex(front_offset_m))
    return contact.distance_m if contact else None


def track_outline(track: np.void) -> Outline:
    """The corners of one of `Estimate.tracks`."""
    shape = (float(track[name]) for name in ("x", "y", "heading_rad", "stripe_rad", "width_m", "depth_m"))
    return parallelogram(*shape)
