"""Labels for every LiDAR point, from sparse point-voxel networks."""
