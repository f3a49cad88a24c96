"""Bags and videos, read as one stream of records and written without ROS."""
