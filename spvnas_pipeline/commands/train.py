"""`spvnas train`"""

from spvnas_pipeline.commands.options import Data, Overrides, Params, Run


def train(data: Data, out: Run, params: Params = None, overrides: Overrides = None) -> None:
    """Train a model on labelled scans. Runs under torchrun too."""
    from perception_io.settings.parameters import load_settings
    from spvnas_pipeline.training.settings import Recipe

    recipe = load_settings(Recipe, params or [], overrides or [])
    from spvnas_pipeline.training.loop import run

    run.train(data, recipe, out)
