<?xml version="1.0"?>
<package format="3">
  <name>a1_driver</name>
  <version>0.1.0</version>
  <description>The Galaxea A1's two links for tfp_driver, its ROS 1 relay and its rig.</description>
  <maintainer email="maintainers@users.noreply.tfpfor.example">TFP maintainers</maintainer>
  <license>Apache-2.0</license>

  <!-- Python libraries with no suitable rosdep key come from the root pyproject.toml. -->
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>tfp_core</exec_depend>
  <exec_depend>tfp_driver</exec_depend>
  <exec_depend>tfp_ros</exec_depend>
  <exec_depend>tfp_sim</exec_depend>

  <test_depend>python3-pytest</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
