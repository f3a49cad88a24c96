"""A recipe: everything that decides what `spvnas train` and `spvnas search` produce."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, model_validator

from perception_io.settings.group import Group

STAGES = 8


def _sequence_names(value: Any) -> Any:
    """YAML reads an unquoted 08 as the number 8, and one name needs no brackets."""
    names = value if isinstance(value, list | tuple) else [value]
    return [f"{name:02d}" if isinstance(name, int) else name for name in names]


Sequences = Annotated[tuple[str, ...], BeforeValidator(_sequence_names)]
Width = Annotated[int, Field(ge=8, le=1024)]
Widths = Annotated[tuple[Width, ...], Field(min_length=STAGES + 1, max_length=STAGES + 1)]
Voxel = Annotated[float, Field(ge=0.02, le=2)]
Ratio = Annotated[float, Field(gt=0, le=1)]
PER_STAGE = Field(min_length=STAGES, max_length=STAGES)


class DataSettings(Group):
    classes: str = Field("semantickitti", description="semantickitti, nuscenes or a class map's path.")
    train: Sequences = Field((), description="Sequences to learn from; by default all but validation.")
    validation: Sequences = Field(("08",), description="Sequences that are only ever scored.")

    @model_validator(mode="after")
    def _disjoint(self) -> "DataSettings":
        if both := sorted(set(self.train) & set(self.validation)):
            raise ValueError(f"sequence {both[0]} is in both train and validation")
        return self


class AugmentationSettings(Group):
    view_deg: float = Field(360, ge=10, le=360, description="Azimuth that a training scene covers.")
    wedges: int = Field(4, ge=1, le=16, description="Most scans whose wedges make up one scene.")
    pastes: int = Field(1, ge=0, le=8, description="Further scans whose objects are pasted in.")
    stretch: float = Field(0.12, ge=0, le=0.5, description="Largest relative change of size.")
    dropped_beams: float = Field(0.2, ge=0, le=1, description="Share of wedges with fewer beams.")
    moved_sensor: float = Field(0.12, ge=0, le=1, description="Share of scenes seen from metres away.")
    own_roof: float = Field(0.2, ge=0, le=1, description="Share of scenes that show the vehicle itself.")
    intensity_spread: float = Field(0.06, ge=0, le=1, description="Spread of gains by class and beam.")
    no_intensity: float = Field(0.1, ge=0, le=1, description="Share of wedges without intensity.")


class NetworkSettings(Group):
    """An SPVNAS network. Stages are four encoders, then four decoders."""

    voxel_m: Voxel = Field(0.15, description="Edge of the finest voxel.")
    widths: Widths = Field((16, 32, 48, 64, 96, 64, 48, 32, 32), description="Stem, then each stage.")
    inner: Annotated[tuple[Ratio, ...], PER_STAGE] = Field(
        (1.0,) * STAGES, description="Width inside each stage's blocks, as a share of the stage's."
    )
    depths: Annotated[tuple[Literal[1, 2], ...], PER_STAGE] = Field(
        (1, 1, 1, 1, 1, 1, 1, 1), description="Residual blocks in each stage."
    )


class TrainingSettings(Group):
    steps: int = Field(4000, ge=1, description="Weight updates.")
    batch: int = Field(1, ge=1, le=1024, description="Scenes per update, over all processes.")
    rate: float = Field(0.006, gt=0, le=1, description="Peak learning rate.")
    weight_decay: float = Field(0.1, ge=0, le=1, description="Decay per unit of learning rate.")
    class_balance: float = Field(0.3, ge=0, le=1, description="A class's weight is its share ** -this.")
    averaged_share: float = Field(
        0.2, ge=0, le=0.5, description="Last share of steps to average weights over."
    )
    seed: int = Field(0, ge=0, lt=2**32, description="Decides the first weights and every scene.")
    notice: str = Field("", description="Terms of use, stored in the model and logged by its users.")


class SupernetSettings(Group):
    """The space of networks that share weights. Every stage also has one or two blocks."""

    voxels_m: tuple[Voxel, ...] = Field((0.1, 0.15, 0.2, 0.25), min_length=1, description="Voxel sizes.")
    narrowest: Widths = Field((16, 16, 16, 32, 32, 32, 16, 16, 16), description="Least widths.")
    widest: Widths = Field((32, 48, 64, 96, 96, 96, 64, 48, 32), description="Greatest; steps are 16.")
    inner: tuple[Ratio, ...] = Field((0.5, 1.0), min_length=1, description="Inner widths, as shares.")
    held_out: Sequences = Field(
        (), description="Training sequences set aside to score candidates; by default every fourth."
    )

    @model_validator(mode="after")
    def _ordered(self) -> "SupernetSettings":
        if any(least > most for least, most in zip(self.narrowest, self.widest, strict=True)):
            raise ValueError("a width in narrowest exceeds its counterpart in widest")
        return self


class SearchSettings(Group):
    max_ms: float = Field(0, ge=0, description="Limit on the time for a scan, measured on this machine.")
    max_gmacs: float = Field(0, ge=0, description="Or a limit on multiply-accumulates for a scan, in 1e9.")
    threads: int = Field(0, ge=0, le=256, description="Threads to time with; 0 is the Segmenter's default.")
    method: Literal["evolution", "random"] = Field("evolution", description="How candidates are proposed.")
    population: int = Field(20, ge=2, le=1000, description="Candidates in a generation.")
    generations: int = Field(10, ge=1, description="May be raised to continue a finished search.")
    calibration_scenes: int = Field(4, ge=1, le=64, description="Scenes that recalibrate each candidate.")
    scans: int = Field(8, ge=1, le=256, description="Most held-out scans that score each candidate.")


class MachineSettings(Group):
    """How a run is carried out. These may change when it resumes."""

    device: Literal["auto", "cpu", "cuda"] = Field("auto", description="Where the network trains.")
    backend: Literal["native", "minkowski", "reference"] = Field("native", description="Sparse engine.")
    loaders: int = Field(0, ge=0, le=64, description="Processes that prepare scenes; worth it on a GPU.")
    checkpoint_steps: int = Field(100, ge=1, description="Steps between checkpoints.")
    validation_steps: int = Field(500, ge=1, description="Steps between points of the validation curve.")
    workers: int = Field(0, ge=0, description="Local processes that score candidates; 0 is one per core.")
    ray_address: str = Field("", description="A Ray cluster to score candidates on instead.")


class Recipe(Group):
    data: DataSettings = DataSettings()
    augmentation: AugmentationSettings = AugmentationSettings()
    network: NetworkSettings = NetworkSettings()
    training: TrainingSettings = TrainingSettings()
    supernet: SupernetSettings = SupernetSettings()
    search: SearchSettings = SearchSettings()
    machine: MachineSettings = MachineSettings()
