"""Generated drives with exact truth. No geometry here is shared with the detectors."""
