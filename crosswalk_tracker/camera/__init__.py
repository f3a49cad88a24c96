"""The camera detector: it finds stripes, classifies them, and puts them on the road in metres."""
