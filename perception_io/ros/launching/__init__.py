"""Starting and stopping ROS processes. It needs only the standard library, as `ros2 launch` imports it."""
