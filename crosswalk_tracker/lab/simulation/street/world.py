"""One street, complete."""

import numpy as np

from crosswalk_tracker.lab.simulation.spec import DriveSpec
from crosswalk_tracker.lab.simulation.street.markings import lay_markings
from crosswalk_tracker.lab.simulation.street.road import Road
from crosswalk_tracker.lab.simulation.street.scenery import build_scenery, sun_direction
from crosswalk_tracker.lab.simulation.street.texture import build_texture


class World:
    def __init__(self, spec: DriveSpec, rng: np.random.Generator) -> None:
        self.road = Road(spec, rng)
        to_sun = sun_direction(rng)
        self.crossings, paint = lay_markings(self.road, spec, rng)
        self.scenery = build_scenery(self.road, self.crossings, spec, to_sun, rng)
        self.texture = build_texture(self.road, paint, self.scenery, spec, rng)
