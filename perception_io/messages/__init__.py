"""ROS messages to and from arrays and integer nanoseconds, without ROS."""
