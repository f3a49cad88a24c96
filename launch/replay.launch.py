"""The node graph on a bag, on this host only and in a ROS domain of its own."""

from launch.actions import DeclareLaunchArgument

from crosswalk_tracker.nodes.ros_launch import describe
from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    return describe(
        DeclareLaunchArgument("bag", description="Bag folder or file."),
        DeclareLaunchArgument(
            "domain", default_value="", description="ROS domain; by default an unused one."
        ),
        DeclareLaunchArgument("rate", default_value="", description="Speed of the replay."),
        DeclareLaunchArgument("loop", default_value="false", description="Replay until stopped."),
        DeclareLaunchArgument(
            "front_offset_m", default_value="", description="From the base frame to the bumper."
        ),
    )
