"""The one description of a network's shape, for SPVCNN, MinkUNet, SPVNAS and whatever a search finds."""

from typing import Annotated

from pydantic import Field, model_validator

from perception_io.settings.group import Group

Width = Annotated[int, Field(ge=1, le=4096)]


class Stage(Group):
    """A strided or transposed convolution, then a residual block for each middle width."""

    transition: Width
    middles: tuple[Width, ...] = Field(min_length=1, max_length=16)
    width: Width


class Architecture(Group):
    """A U-Net whose every encoder stage halves the resolution."""

    stem: tuple[Width, ...] = Field(min_length=1, max_length=16)
    encoder: tuple[Stage, ...] = Field(min_length=2, max_length=8)
    decoder: tuple[Stage, ...]
    features: Width = 4
    classes: Width = 19
    point_branch: bool = True
    """Without it the network is a MinkUNet."""
    always_project: bool = False
    """Whether a stage's first block has a shortcut convolution even between equal widths, as in SPVNAS."""

    @model_validator(mode="after")
    def _is_symmetric(self) -> "Architecture":
        if len(self.decoder) != len(self.encoder):
            raise ValueError("the decoder needs as many stages as the encoder")
        return self


def spvcnn(cr: float, classes: int = 19, point_branch: bool = True) -> Architecture:
    """The published SPVCNN, or MinkUNet, with its widths scaled by `cr`."""
    c = [int(cr * width) for width in (32, 32, 64, 128, 256, 256, 128, 96, 96)]
    return Architecture(
        stem=(c[0], c[0]),
        encoder=tuple(Stage(transition=c[n - 1], middles=(c[n], c[n]), width=c[n]) for n in range(1, 5)),
        decoder=tuple(Stage(transition=c[n], middles=(c[n], c[n]), width=c[n]) for n in range(5, 9)),
        classes=classes,
        point_branch=point_branch,
    )
