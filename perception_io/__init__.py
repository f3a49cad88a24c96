"""What both halves read and write: clouds, images, calibration, bags and node plumbing."""
