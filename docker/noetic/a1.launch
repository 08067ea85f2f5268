<!-- The vendor's driver, and its joint tracker with the output staged for TFP's relay to gate.
     The vendor's own tracker launch file wires the tracker to the arm, and it moves at start-up. -->
<launch>
  <arg name="port" doc="The arm's serial device"/>
  <arg name="gripper" doc="G1 or G2"/>

  <include file="$(find signal_arm)/launch/single_arm_node.launch">
    <arg name="single_arm_serial_port_path" value="$(arg port)"/>
    <arg name="single_arm_gripper_version" value="$(arg gripper)"/>
  </include>

  <!-- The model with the gripper, whose weight the tracker has to carry. -->
  <arg name="model" value="$(find mobiman)/urdf/A1/urdf/A1_URDF_0607_0028.urdf"/>
  <param name="robot_description" textfile="$(arg model)"/>

  <node name="joint_tracker" pkg="mobiman" type="jointTracker_demo_node" output="screen">
    <rosparam subst_value="true">
      arm_joint_command_topic: /arm_joint_command_staged
      arm_joint_target_position: /arm_joint_target_position
      joint_states_sub_topic: /joint_states_host
      libFolder: $(find mobiman)/auto_generated/x1_robot
      taskFile: $(find mobiman)/config/task.info
      urdfFile: $(arg model)
    </rosparam>
    <!-- In case a build of the tracker ignores the parameter. -->
    <remap from="/arm_joint_command_host" to="/arm_joint_command_staged"/>
  </node>
</launch>
