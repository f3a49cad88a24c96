"""Input and output that the tracker and segmentation share: messages, files, reports and ROS plumbing."""
