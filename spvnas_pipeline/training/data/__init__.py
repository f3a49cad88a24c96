"""Labelled scans on disk, and the augmented scenes made from them."""
