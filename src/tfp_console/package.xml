<?xml version="1.0"?>
<package format="3">
  <name>tfp_console</name>
  <version>0.1.0</version>
  <description>The operator's console.</description>
  <maintainer email="maintainers@users.noreply.tfpfor.example">TFP maintainers</maintainer>
  <license>Apache-2.0</license>

  <!-- Python libraries with no suitable rosdep key come from the root pyproject.toml. -->
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>std_srvs</exec_depend>
  <exec_depend>tfp_core</exec_depend>
  <exec_depend>tfp_msgs</exec_depend>
  <exec_depend>tfp_ros</exec_depend>

  <test_depend>python3-pytest</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
