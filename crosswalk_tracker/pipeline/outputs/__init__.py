"""What the nodes publish, as nested dictionaries that need no ROS."""
