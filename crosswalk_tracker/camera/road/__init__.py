"""From pixels to metres on the road, and how much of that road the camera sees."""
