"""The training loop, for one network and for a supernet alike."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch.utils.data import DataLoader, Dataset

from perception_io.errors import InputError
from spvnas_pipeline.models.execution.network import Network
from spvnas_pipeline.models.inputs.preprocessing import Sample
from spvnas_pipeline.models.model_file import Model
from spvnas_pipeline.training.data.scenes import Scene, Scenes
from spvnas_pipeline.training.loop.losses import class_weights, segmentation_loss
from spvnas_pipeline.training.loop.optimiser import DECAY_SHARE, Optimiser, rate_factor
from spvnas_pipeline.training.loop.processes import Processes
from spvnas_pipeline.training.networks import architecture_of, preprocessing_of
from spvnas_pipeline.training.settings import NetworkSettings

CALIBRATION_SCENES = 64


@dataclass
class _Batches(Dataset):
    """One process's share of each step's scenes."""

    scenes: Scenes
    configs: list[NetworkSettings]
    processes: Processes

    def __getitem__(self, step: int) -> list[Scene]:
        batch = self.scenes.recipe.training.batch
        numbers = range(step * batch + self.processes.rank, (step + 1) * batch, self.processes.count)
        return [self.scenes.scene(number, self.configs[step]) for number in numbers]


class Trainer:
    """Each scene is normalised by its own statistics, so a batch can be split over processes freely."""

    def __init__(self, scenes: Scenes, largest: NetworkSettings, processes: Processes) -> None:
        self.scenes, self.processes, self.settings = scenes, processes, scenes.recipe.training
        if self.settings.batch % processes.count:
            raise InputError(f"training.batch must be a multiple of the {processes.count} processes")
        with torch.random.fork_rng([]):
            torch.manual_seed(self.settings.seed)
            self.network = Network(architecture_of(largest, scenes.class_map), scenes.recipe.machine.backend)
        self.parameters = list(self.network.to(processes.device).parameters())
        self.optimiser = Optimiser(self.parameters, self.settings.weight_decay)
        self.class_weights = class_weights(scenes.shares, self.settings.class_balance).to(processes.device)
        self.averages = [parameter.detach().clone() for parameter in self.parameters]
        self.losses: list[float] = []

    @property
    def step(self) -> int:
        """The number of steps done."""
        return len(self.losses)

    def run(self, configs: list[NetworkSettings]) -> Iterator[int]:
        """Do the remaining steps, each on its subnet in `configs`, and yield the count after each."""
        loader = DataLoader(
            _Batches(self.scenes, configs, self.processes),
            batch_size=None,
            sampler=range(self.step, self.settings.steps),
            num_workers=self.scenes.recipe.machine.loaders,
            collate_fn=list,
        )
        for batch in loader:
            self.learn(batch, configs[self.step])
            yield self.step

    def learn(self, batch: list[Scene], config: NetworkSettings) -> None:
        """One update of the weights."""
        subnet, device = architecture_of(config, self.scenes.class_map), self.processes.device
        self.network.zero_grad()
        total = torch.zeros((), device=device)
        for scene in batch:
            rows, labels = (torch.from_numpy(array).to(device) for array in (scene.rows, scene.labels))
            logits = self.network([scene.sample], subnet).index_select(0, rows)
            loss = segmentation_loss(logits, labels, self.class_weights)
            (loss / self.settings.batch).backward()
            total += loss.detach() / self.settings.batch
        self.processes.all_reduce([total, *(p.grad for p in self.parameters if p.grad is not None)])
        if not math.isfinite(total):
            raise InputError(f"training diverged at step {self.step}; lower training.rate")
        self.optimiser.step(self.settings.rate * rate_factor(self.step, self.settings.steps))
        self.losses.append(total.item())
        self._average()

    @torch.no_grad()
    def _average(self) -> None:
        """Keep the mean of the last steps' weights, which generalises better than any one of them."""
        steps = self.settings.steps
        averaged = self.step - steps + max(round(self.settings.averaged_share * steps), 1)
        for average, parameter in zip(self.averages, self.parameters, strict=True):
            if averaged >= 1:
                average.lerp_(parameter, 1 / averaged)
            if self.step == steps:
                parameter.copy_(average)

    def state_dict(self) -> dict[str, Any]:
        return {
            "steps": self.settings.steps,
            "network": self.network.state_dict(),
            "optimiser": self.optimiser.state_dict(),
            "averages": self.averages,
            "losses": self.losses,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.losses = state["losses"]
        steps = state["steps"], self.settings.steps
        if steps[0] != steps[1] and self.step > (1 - DECAY_SHARE) * min(steps):
            raise InputError(
                f"training.steps can change only in the first half of a run, and {self.step} of "
                f"{steps[0]} are done; use another --out"
            )
        self.network.load_state_dict(state["network"])
        self.optimiser.load_state_dict(state["optimiser"])
        self.averages = [average.to(self.processes.device) for average in state["averages"]]

    def model(self, config: NetworkSettings) -> Model:
        """The subnet `config` as a model of its own, still to be `recalibrated`."""
        subnet, classes = architecture_of(config, self.scenes.class_map), self.scenes.class_map.for_model()
        weights = self.network.weights(subnet)
        return Model(subnet, preprocessing_of(config), classes, weights, self.settings.notice)

    def export(self, config: NetworkSettings, scenes: int = CALIBRATION_SCENES) -> Model:
        """`model`, recalibrated on that many scenes."""
        samples = self.scenes.samples(scenes, config)
        return recalibrated(self.model(config), samples, self.processes.device.type)


@torch.no_grad()
def recalibrated(model: Model, samples: Iterable[Sample], device: str) -> Model:
    """`model` with its batch-norm statistics measured anew.

    Those that training leaves belong to earlier weights or, in a supernet, to other subnets.
    """
    network = Network(model.architecture).to(device)
    network.load_weights(model.weights)
    for count, sample in enumerate(samples, 1):
        network.momentum = 1 / count
        network([sample])
    return replace(model, weights=network.weights())
