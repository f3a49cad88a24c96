import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real drives, images and scans, whose licences keep them out of this repository."""
    folder = os.environ.get("CROSSWALK_DATA")
    if not folder:
        pytest.skip("needs real data: set CROSSWALK_DATA")
    return Path(folder)
