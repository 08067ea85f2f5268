<?xml version="1.0"?>
<package format="3">
  <name>tfp_bringup</name>
  <version>0.1.0</version>
  <description>Which nodes run: the launch plans, the supervisor, trials, the bag player and tfp run.</description>
  <maintainer email="maintainers@users.noreply.tfpfor.example">TFP maintainers</maintainer>
  <license>Apache-2.0</license>

  <!-- Python libraries with no suitable rosdep key come from the root pyproject.toml. -->
  <exec_depend>a1_driver</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>rosgraph_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>std_srvs</exec_depend>
  <exec_depend>tfp_cameras</exec_depend>
  <exec_depend>tfp_console</exec_depend>
  <exec_depend>tfp_core</exec_depend>
  <exec_depend>tfp_driver</exec_depend>
  <exec_depend>tfp_msgs</exec_depend>
  <exec_depend>tfp_recorder</exec_depend>
  <exec_depend>tfp_ros</exec_depend>
  <exec_depend>tfp_training</exec_depend>

  <test_depend>python3-pytest</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
