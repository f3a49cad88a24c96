"""The training loop, with its loss, optimiser, checkpoints and distributed processes."""
