"""`spvnas search`: train a supernet once, then search it under any number of limits."""

import logging
from functools import cache
from pathlib import Path

import numpy as np

from perception_io.batch.pool import map_jobs
from perception_io.console import progress
from perception_io.errors import InputError
from spvnas_pipeline.models.inputs.preprocessing import Sample
from spvnas_pipeline.search.evolution import Candidate, Proposer, best_first
from spvnas_pipeline.search.measures import Trial, latency_ms, trial_miou
from spvnas_pipeline.search.results import write_results
from spvnas_pipeline.search.space import Genome, Space
from spvnas_pipeline.segmenter import Segmenter
from spvnas_pipeline.training.class_map import read_class_map
from spvnas_pipeline.training.data.dataset import LabelledScan, evenly_spaced, select, training_scans
from spvnas_pipeline.training.data.scenes import Scenes
from spvnas_pipeline.training.loop.checkpoints import Checkpoint, identity_of
from spvnas_pipeline.training.loop.processes import process_group
from spvnas_pipeline.training.loop.run import fit
from spvnas_pipeline.training.loop.trainer import Trainer
from spvnas_pipeline.training.settings import Recipe

log = logging.getLogger(__name__)


def search(root: Path, recipe: Recipe, out: Path) -> Path:
    """Returns the folder, inside `out`, of this method's and limit's results."""
    settings = recipe.search
    if bool(settings.max_ms) == bool(settings.max_gmacs):
        raise InputError("give one limit: --set search.max_ms=... or --set search.max_gmacs=...")
    class_map = read_class_map(recipe.data.classes)
    scans = training_scans(root, recipe.data)
    train_scans, held_out = split(scans, recipe.supernet.held_out, root)
    space = Space(recipe.supernet)

    def checkpoint(path: Path, *may_differ: str) -> Checkpoint:
        return Checkpoint(path, identity_of(recipe, ("machine.", "network.", *may_differ), class_map, scans))

    with process_group(recipe.machine) as processes:
        trainer = Trainer(Scenes(train_scans, class_map, recipe), space.decode(space.largest), processes)
        run = Search(trainer, space, evenly_spaced(held_out, settings.scans))
        if processes.is_main:
            run.check_limit()
        configs = space.schedule(recipe.training.steps, recipe.training.seed)
        fit(trainer, configs, checkpoint(out / "supernet" / "checkpoint.pt", "search."))

    folder = out / f"{settings.method}-{run.limit:g}{run.unit}"
    if processes.is_main:
        candidates = run.explore(checkpoint(folder / "checkpoint.pt", "search.generations"))
        best = best_first(candidates)[0]
        write_results(trainer.export(space.decode(best.genome)), candidates, space, recipe, run.unit, folder)
        path = folder / "model.safetensors"
        log.info("wrote %s: mIoU %.1f at %.3g %s", path, best.miou, best.cost, run.unit)
    return folder


def split(
    scans: list[LabelledScan], named: tuple[str, ...], root: Path
) -> tuple[list[LabelledScan], list[LabelledScan]]:
    """The training scans that the supernet learns from, and those that score its subnets."""
    sequences = named or sorted({scan.sequence for scan in scans})[::-4]
    held_out = select(scans, sequences, f"{root}: supernet.held_out, among the training sequences,")
    train_scans = [scan for scan in scans if scan.sequence not in sequences]
    if not train_scans:
        raise InputError(f"{root}: holding out {', '.join(sequences)} leaves the supernet's split empty")
    return train_scans, held_out


class Search:
    """Candidates are timed here, while no worker runs, and scored by the workers."""

    def __init__(self, trainer: Trainer, space: Space, held_out: list[LabelledScan]) -> None:
        self.trainer, self.space, self.recipe = trainer, space, trainer.scenes.recipe
        self.settings, self.device = self.recipe.search, trainer.processes.device.type
        self.limit = self.settings.max_ms or self.settings.max_gmacs
        self.unit = "ms" if self.settings.max_ms else "GMAC"
        self.scans = [scan.read(trainer.scenes.class_map) for scan in held_out]
        self.cost = cache(self._cost)
        self._calibration: dict[float, list[Sample]] = {}

    def check_limit(self) -> None:
        """Cost does not depend on the weights, so an impossible limit is refused before training."""
        least = self.cost(self.space.smallest)
        if least > self.limit:
            raise InputError(
                f"the smallest network in the space takes {least:.3g} {self.unit}, over the limit of "
                f"{self.limit:g}; raise the limit or add larger supernet.voxels_m"
            )

    def explore(self, checkpoint: Checkpoint) -> list[Candidate]:
        """Every scored candidate. Each result is saved as it comes in."""
        saved = checkpoint.load() or {"candidates": []}
        candidates = [Candidate(*fields) for fields in saved["candidates"]]
        proposer = Proposer(self.space, self.cost, self.limit, self.settings.method == "evolution")
        machine = self.recipe.machine
        for number in range(candidates[-1].generation if candidates else 0, self.settings.generations):
            if not candidates or candidates[-1].generation < number:
                rng = np.random.default_rng([self.recipe.training.seed, number, 1])
                candidates += proposer.generation(number, self.settings.population, candidates, rng)
            unscored = [index for index, candidate in enumerate(candidates) if candidate.miou is None]
            trials = [self._trial(candidates[index].genome) for index in unscored]
            scores = map_jobs(trial_miou, trials, machine.workers, machine.ray_address or None)
            for index, miou in zip(unscored, progress(scores, "Scoring", len(trials)), strict=True):
                candidates[index] = candidates[index]._replace(miou=miou)
                checkpoint.save({"candidates": [tuple(candidate) for candidate in candidates]})
            log.info("generation %d: best mIoU %.1f", number, best_first(candidates)[0].miou)
        return [candidate for candidate in candidates if candidate.miou is not None]

    def _cost(self, genome: Genome) -> float:
        """On the scan with the median number of points."""
        points = sorted((points for points, _ in self.scans), key=len)[len(self.scans) // 2]
        model = self.trainer.model(self.space.decode(genome))
        if self.settings.max_ms:
            return latency_ms(model, points, self.settings.threads, self.device)
        return Segmenter(model, "fp32", "cpu").macs(points) / 1e9

    def _trial(self, genome: Genome) -> Trial:
        config, scenes = self.space.decode(genome), self.trainer.scenes
        if config.voxel_m not in self._calibration:
            self._calibration[config.voxel_m] = list(scenes.samples(self.settings.calibration_scenes, config))
        # Workers are given no GPU, so a GPU scores only when this process does the work.
        alone = self.recipe.machine.workers == 1 and not self.recipe.machine.ray_address
        calibration, device = self._calibration[config.voxel_m], self.device if alone else "cpu"
        return Trial(self.trainer.model(config), calibration, self.scans, scenes.class_map, device)
