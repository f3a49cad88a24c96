"""The processes that `torchrun` started, or just this one."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import distributed

from perception_io.errors import InputError
from spvnas_pipeline.sparse.backends import passes_self_test
from spvnas_pipeline.training.settings import MachineSettings

T = TypeVar("T")


@dataclass(frozen=True)
class Processes:
    device: torch.device
    rank: int = 0
    count: int = 1

    @property
    def is_main(self) -> bool:
        """Whether this is the process that reports and writes files."""
        return self.rank == 0

    def all_reduce(self, tensors: Sequence[torch.Tensor]) -> None:
        """Replace each tensor by its sum over all processes, in one exchange."""
        if self.count > 1:
            joined = torch.cat([tensor.flatten() for tensor in tensors])
            distributed.all_reduce(joined)
            for tensor, total in zip(tensors, joined.split([t.numel() for t in tensors]), strict=True):
                tensor.copy_(total.view_as(tensor))

    def broadcast(self, value: T) -> T:
        """The main process's `value`, since other machines may not see its files."""
        values = [value]
        if self.count > 1:
            distributed.broadcast_object_list(values)
        return values[0]


@contextmanager
def process_group(machine: MachineSettings) -> Iterator[Processes]:
    device = torch.device(_device_name(machine))
    if not distributed.is_available() or not distributed.is_torchelastic_launched():
        yield Processes(device)
        return
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield Processes(device, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()


def _device_name(machine: MachineSettings) -> str:
    if machine.device == "cuda" and not torch.cuda.is_available():
        raise InputError("machine.device is cuda, but PyTorch sees no GPU")
    if machine.device == "auto":
        return "cuda" if passes_self_test("cuda") else "cpu"
    return machine.device
