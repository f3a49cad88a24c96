"""Checkpoints. They are replaced atomically, and refused by a run with other settings or data."""

import hashlib
import io
import os
import pickle
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from perception_io.errors import InputError
from perception_io.outputs import replacing
from perception_io.settings.parameters import flatten
from spvnas_pipeline.training.class_map import ClassMap
from spvnas_pipeline.training.data.dataset import LabelledScan
from spvnas_pipeline.training.settings import Recipe


def identity_of(
    recipe: Recipe, may_differ: tuple[str, ...], class_map: ClassMap, scans: Sequence[LabelledScan]
) -> dict[str, Any]:
    """What a resumed run must share: the data, and all settings but those with a prefix in `may_differ`."""
    files = [(scan.sequence, scan.points_path.name, scan.points_path.stat().st_size) for scan in scans]
    skipped = (*may_differ, "data.classes")
    settings = {name: value for name, value, _ in flatten(recipe) if not name.startswith(skipped)}
    return settings | {"the class map": _digest(class_map), "the list of scans": _digest(files)}


class Checkpoint:
    def __init__(self, path: Path, identity: dict[str, Any]) -> None:
        self.path, self.identity = path, identity

    def save(self, state: dict[str, Any]) -> None:
        content = io.BytesIO()  # Writing to a file, torch.save would hide a full disk behind its own error.
        torch.save({"identity": self.identity, "state": state}, content)
        with replacing(self.path) as temporary, temporary.open("wb") as file:
            file.write(content.getbuffer())
            file.flush()
            os.fsync(file.fileno())

    def load(self) -> dict[str, Any] | None:
        """The saved state, or None if the run has yet to start."""
        if not self.path.exists():
            return None
        try:
            saved = torch.load(io.BytesIO(self.path.read_bytes()), map_location="cpu", weights_only=True)
            identity, state = saved["identity"], saved["state"]
        except (RuntimeError, EOFError, LookupError, ValueError, TypeError, pickle.UnpicklingError):
            raise InputError(f"{self.path} is not a checkpoint of ours; use another --out") from None
        for name in self.identity | identity:
            if identity.get(name) != self.identity.get(name):
                raise InputError(
                    f"{self.path} belongs to another run: {name} was {identity.get(name)}, "
                    f"not {self.identity.get(name)}; use another --out"
                )
        return state


def _digest(value: object) -> str:
    """Saved checkpoints hold this, so `ClassMap` must keep its name and its fields."""
    return hashlib.sha256(repr(value).encode()).hexdigest()[:12]
