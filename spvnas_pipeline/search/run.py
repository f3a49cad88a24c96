"""`spvnas search`: train a supernet once, then search it under any number of limits."""

import logging
from functools import cache
from pathlib import Path

import numpy as np

from perception_io.batch.pool import map_jobs
from perception_io.console import progress
from perception_io.errors import InputError
from spvnas_pipeline.models.model_file import Model
from spvnas_pipeline.search.evolution import Candidate, Proposer, best_first
from spvnas_pipeline.search.measures import Trial, gmacs, latency_ms, trial_miou
from spvnas_pipeline.search.results import write_results
from spvnas_pipeline.search.space import Genome, Space
from spvnas_pipeline.training.class_map import read_class_map
from spvnas_pipeline.training.data.dataset import LabelledScan, evenly, select, training_scans
from spvnas_pipeline.training.data.scenes import Scenes
from spvnas_pipeline.training.loop.checkpoints import Checkpoint, identity_of
from spvnas_pipeline.training.loop.processes import joined_processes
from spvnas_pipeline.training.loop.run import CALIBRATION_SCENES, fit
from spvnas_pipeline.training.loop.trainer import Trainer, recalibrated
from spvnas_pipeline.training.settings import Recipe

log = logging.getLogger(__name__)


def search(root: Path, recipe: Recipe, out: Path) -> Path:
    """Returns the folder, inside `out`, of this method's and limit's results."""
    settings = recipe.search
    if bool(settings.max_ms) == bool(settings.max_gmacs):
        raise InputError("give one limit: --set search.max_ms=... or --set search.max_gmacs=...")
    class_map = read_class_map(recipe.data.classes)
    scans = training_scans(root, recipe.data)
    learnt, held_out = split(scans, recipe.supernet.held_out, root)
    space = Space(recipe.supernet)

    def checkpoint(path: Path, *free: str) -> Checkpoint:
        return Checkpoint(path, identity_of(recipe, ("machine.", "network.", *free), class_map, scans))

    with joined_processes(recipe.machine) as processes:
        trainer = Trainer(Scenes(learnt, class_map, recipe), space.shape(space.largest), processes)
        run = Search(trainer, space, evenly(held_out, settings.scans))
        if processes.leads:
            run.check_limit()
        shapes = space.schedule(recipe.training.steps, recipe.training.seed)
        fit(trainer, shapes, checkpoint(out / "supernet" / "checkpoint.pt", "search."))

    folder = out / f"{settings.method}-{run.limit:g}{run.unit}"
    if processes.leads:
        candidates = run.explore(checkpoint(folder / "checkpoint.pt", "search.generations"))
        best = best_first(candidates)[0]
        write_results(run.export(best.genome), candidates, space, recipe, run.unit, folder)
        log.info(
            "wrote %s: mIoU %.1f at %.3g %s", folder / "model.safetensors", best.miou, best.cost, run.unit
        )
    return folder


def split(
    scans: list[LabelledScan], named: tuple[str, ...], root: Path
) -> tuple[list[LabelledScan], list[LabelledScan]]:
    """The training scans that the supernet learns from, and those that score its subnets."""
    sequences = named or sorted({scan.sequence for scan in scans})[::-4]
    held_out = select(scans, sequences, f"{root}: supernet.held_out, among the training sequences,")
    learnt = [scan for scan in scans if scan.sequence not in sequences]
    if not learnt:
        raise InputError(f"{root}: holding out {', '.join(sequences)} leaves the supernet's split empty")
    return learnt, held_out


class Search:
    """Candidates are timed here, while no worker runs, and scored by the workers."""

    def __init__(self, trainer: Trainer, space: Space, held_out: list[LabelledScan]) -> None:
        self.trainer, self.space, self.recipe = trainer, space, trainer.scenes.recipe
        self.settings, self.device = self.recipe.search, trainer.processes.device.type
        self.limit = self.settings.max_ms or self.settings.max_gmacs
        self.unit = "ms" if self.settings.max_ms else "GMAC"
        self.scans = [scan.read(trainer.scenes.class_map) for scan in held_out]
        self.cost = cache(self._cost)
        self._calibration: dict[float, list] = {}

    def check_limit(self) -> None:
        """Cost does not depend on the weights, so a hopeless limit shows before hours of training."""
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
            waiting = [index for index, candidate in enumerate(candidates) if candidate.miou is None]
            trials = [self._trial(candidates[index].genome) for index in waiting]
            scores = map_jobs(trial_miou, trials, machine.workers, machine.ray_address or None)
            for index, miou in zip(waiting, progress(scores, "Scoring", len(trials)), strict=True):
                candidates[index] = candidates[index]._replace(miou=miou)
                checkpoint.save({"candidates": [tuple(candidate) for candidate in candidates]})
            log.info("generation %d: best mIoU %.1f", number, best_first(candidates)[0].miou)
        return [candidate for candidate in candidates if candidate.miou is not None]

    def export(self, genome: Genome) -> Model:
        shape = self.space.shape(genome)
        samples = self.trainer.scenes.samples(CALIBRATION_SCENES, shape)
        return recalibrated(self.trainer.model(shape), samples, self.device)

    def _cost(self, genome: Genome) -> float:
        """On the scan with the median number of points."""
        points = sorted((points for points, _ in self.scans), key=len)[len(self.scans) // 2]
        model = self.trainer.model(self.space.shape(genome))
        if self.settings.max_ms:
            return latency_ms(model, points, self.settings.threads, self.device)
        return gmacs(model, points)

    def _trial(self, genome: Genome) -> Trial:
        shape, scenes = self.space.shape(genome), self.trainer.scenes
        if shape.voxel_m not in self._calibration:
            self._calibration[shape.voxel_m] = list(scenes.samples(self.settings.calibration_scenes, shape))
        # Workers are given no GPU, so a GPU scores only when this process does the work.
        alone = self.recipe.machine.workers == 1 and not self.recipe.machine.ray_address
        calibration, device = self._calibration[shape.voxel_m], self.device if alone else "cpu"
        return Trial(self.trainer.model(shape), calibration, self.scans, scenes.class_map, device)
