"""Tools that never run on a vehicle: the drive generator, scoring, the experiment, training and the demo."""
