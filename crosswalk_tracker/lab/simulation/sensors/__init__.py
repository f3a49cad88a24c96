"""What the generated vehicle measures, with the faults of real sensors."""
