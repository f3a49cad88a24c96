"""Reading and writing bags and footage (videos and folders of pictures), without ROS."""
