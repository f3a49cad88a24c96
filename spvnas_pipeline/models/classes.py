"""What a model's outputs mean."""

from itertools import cycle
from typing import Annotated

from pydantic import Field

from perception_io.settings.group import Group

UNLABELLED = 0
UNLABELLED_COLOUR = 0x505050


class SemanticClass(Group):
    name: str
    raw_ids: tuple[Annotated[int, Field(ge=0, le=0xFFFF)], ...] = Field(min_length=1)
    """The ids that label files use for it. The first is the one that we write."""
    colour: int = Field(ge=0, le=0xFFFFFF)
    """0xRRGGBB"""


SEMANTIC_KITTI = tuple(
    SemanticClass(name=name, raw_ids=raw_ids, colour=colour)
    for name, raw_ids, colour in (
        ("car", (10, 252), 0x6496F5),
        ("bicycle", (11,), 0x64E6F5),
        ("motorcycle", (15,), 0x1E3C96),
        ("truck", (18, 258), 0x501EB4),
        ("other-vehicle", (20, 13, 16, 256, 257, 259), 0x0000FF),
        ("person", (30, 254), 0xFF1E1E),
        ("bicyclist", (31, 253), 0xFF28C8),
        ("motorcyclist", (32, 255), 0x961E5A),
        ("road", (40, 60), 0xFF00FF),
        ("parking", (44,), 0xFF96FF),
        ("sidewalk", (48,), 0x4B004B),
        ("other-ground", (49,), 0xAF004B),
        ("building", (50,), 0xFFC800),
        ("fence", (51,), 0xFF7832),
        ("vegetation", (70,), 0x00AF00),
        ("trunk", (71,), 0x873C00),
        ("terrain", (72,), 0x96F050),
        ("pole", (80,), 0xFFF096),
        ("traffic-sign", (81,), 0xFF0000),
    )
)


def numbered_classes(count: int) -> tuple[SemanticClass, ...]:
    """Classes 1 to `count`, for weights that come without names."""
    colours = cycle(known.colour for known in SEMANTIC_KITTI)
    return tuple(
        SemanticClass(name=f"class-{n}", raw_ids=(n,), colour=next(colours)) for n in range(1, count + 1)
    )
