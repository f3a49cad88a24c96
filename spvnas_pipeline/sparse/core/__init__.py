"""What all engines share: voxel keys, the interface, the cache of maps and the PyTorch reference."""
