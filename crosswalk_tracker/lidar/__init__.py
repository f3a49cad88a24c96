"""Zebra crossings from the intensity of LiDAR returns."""
