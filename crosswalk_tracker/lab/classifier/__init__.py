"""Training of the learned check. Nothing here runs on a vehicle."""
