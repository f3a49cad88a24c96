"""`spvnas search`"""

from spvnas_pipeline.commands.options import Data, Overrides, Params, Run


def search(data: Data, out: Run, params: Params = None, overrides: Overrides = None) -> None:
    """Train a supernet, then find its best network within search.max_ms or search.max_gmacs."""
    from perception_io.settings.parameters import load_settings
    from spvnas_pipeline.training.settings import Recipe

    recipe = load_settings(Recipe, params or [], overrides or [])
    from spvnas_pipeline.search import run

    run.search(data, recipe, out)
