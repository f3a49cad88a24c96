"""SPVCNN, MinkUNet and SPVNAS: one description, its weights, and the ways to run them."""
