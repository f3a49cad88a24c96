"""From a scan to the positions and features that a network reads."""
