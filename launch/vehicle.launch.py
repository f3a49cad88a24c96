"""The node graph on live sensors. With `use_sim_time:=true` it serves `ros2 bag play`."""

from launch.actions import DeclareLaunchArgument

from crosswalk_tracker.nodes.ros_launch import describe
from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    return describe(
        DeclareLaunchArgument("front_offset_m", description="From the base frame to the front bumper."),
        DeclareLaunchArgument("use_sim_time", default_value="", description="Follow /clock."),
    )
