"""What a search leaves: its best model, the recipe to train that network afresh, and every candidate."""

import csv
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from perception_io.html.chart import GREY, RED, Chart
from perception_io.html.page import Page
from perception_io.outputs import replacing
from perception_io.settings.parameters import dump_settings
from spvnas_pipeline.models.model_file import Model, save_model
from spvnas_pipeline.search.evolution import Candidate, best_first
from spvnas_pipeline.search.space import Space
from spvnas_pipeline.training.settings import Recipe

LISTED = 10


def write_results(
    model: Model, candidates: Sequence[Candidate], space: Space, recipe: Recipe, unit: str, out: Path
) -> None:
    columns = ("generation", unit, "mIoU", "voxel_m", "widths", "inner", "depths")
    ranked = best_first(candidates)
    rows = [(c.generation, c.cost, c.miou, *space.decode(c.genome).model_dump().values()) for c in ranked]

    page = Page("Architecture search", "Scores are on held-out training sequences, with shared weights.")
    page.facts({"candidates": len(ranked), "best mIoU": ranked[0].miou, unit: ranked[0].cost})
    page.section("Accuracy against cost")
    page.chart(_accuracy_chart(ranked, unit))
    page.section("The best networks")
    page.table(columns, rows[:LISTED])

    with replacing(out) as folder:
        folder.mkdir()
        save_model(model, folder / "model.safetensors")
        found = recipe.model_copy(update={"network": space.decode(ranked[0].genome)})
        (folder / "recipe.yaml").write_text(dump_settings(found), "utf-8")
        page.write(folder / "search.html")
        with (folder / "candidates.csv").open("w", newline="") as file:
            csv.writer(file).writerows([columns, *rows])


def _accuracy_chart(ranked: Sequence[Candidate], unit: str) -> Chart:
    generation, cost, miou = np.array([(c.generation, c.cost, c.miou) for c in ranked], float).T
    chart = Chart(unit, "mIoU of the classes present", height=380)
    chart.dots(cost[generation == 0], miou[generation == 0], "first generation", GREY)
    chart.dots(cost[generation > 0], miou[generation > 0], "later generations")
    unbeaten = cost == np.minimum.accumulate(cost)
    chart.line(cost[unbeaten], miou[unbeaten], "best for its cost", RED)
    chart.note(cost[0], miou[0], "exported")
    return chart
