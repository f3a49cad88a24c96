"""From a frame to crossings in pixels: edge segments, their pairs, groups that repeat, and their ends."""
