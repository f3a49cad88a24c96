"""Drives on a virtual clock: no ROS, repeatable, faster than real time."""
