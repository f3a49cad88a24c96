<?xml version="1.0"?>
<package format="3">
  <name>crosswalk_perception</name>
  <version>0.1.0</version>
  <description>Distance to the next zebra crossing every 5 ms, and a label for every LiDAR point.</description>
  <maintainer email="maintainers@example.com">The crosswalk_perception maintainers</maintainer>
  <license>Apache-2.0</license>
  <license file="spvnas_pipeline/bundled/MODEL_CARD.md">CC-BY-NC-SA-4.0</license>

  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>lifecycle_msgs</exec_depend>
  <exec_depend>nav_msgs</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>ros2launch</exec_depend>
  <exec_depend>rosgraph_msgs</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>tf2_msgs</exec_depend>
  <exec_depend>visualization_msgs</exec_depend>

  <!-- The other Python libraries are newer than any distribution's: pip installs them (docs/vehicle.md). -->
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-opencv</exec_depend>
  <exec_depend>python3-pip</exec_depend>
  <exec_depend>python3-venv</exec_depend>

  <test_depend>python3-pytest</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
