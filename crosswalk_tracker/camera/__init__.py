"""The camera detector: edge pairs, repeated stripes, a check, and metres."""
