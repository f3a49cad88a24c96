"""Distance to the next zebra crossing, from staggered camera and LiDAR detectors and one tracker."""
