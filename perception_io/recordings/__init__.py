"""Bags, footage (videos and folders of pictures) and calibration files, without ROS."""
