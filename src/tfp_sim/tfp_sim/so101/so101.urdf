<?xml version="1.0"?>
<!--
  The SO-101 follower arm. Its frames, joint ranges and masses are those of so101_new_calib.urdf in
  https://github.com/TheRobotStudio/SO-ARM100 (Apache-2.0), and the torque limit is that of the
  MuJoCo model beside it. We replaced the maker's meshes with boxes.
-->
<robot name="so101">
  <material name="print"><color rgba="0.95 0.76 0.14 1"/></material>
  <material name="servo"><color rgba="0.12 0.12 0.13 1"/></material>

  <link name="base_link">
    <inertial>
      <origin xyz="0.0137179 -5.19711e-05 0.0334843"/>
      <mass value="0.147"/>
      <inertia ixx="0.0001147" ixy="-4.598e-07" ixz="4.972e-06" iyy="0.0001361" iyz="9.753e-08" izz="0.0001304"/>
    </inertial>
    <visual><origin xyz="0.021 0 0.007"/><geometry><box size="0.086 0.11 0.014"/></geometry><material name="print"/></visual>
    <visual><origin xyz="0.001 0 0.041"/><geometry><box size="0.058 0.048 0.054"/></geometry><material name="print"/></visual>
    <visual><origin xyz="0.0265 0 0.044"/><geometry><box size="0.045 0.0248 0.04"/></geometry><material name="servo"/></visual>
  </link>

  <joint name="shoulder_pan" type="revolute">
    <parent link="base_link"/>
    <child link="shoulder_link"/>
    <origin xyz="0.0388353 0 0.0624" rpy="3.14159 0 -3.14159"/>
    <axis xyz="0 0 1"/>
    <limit lower="-1.91986" upper="1.91986" velocity="10" effort="2.94"/>
  </joint>
  <link name="shoulder_link">
    <inertial>
      <origin xyz="-0.0307604 -1.66727e-05 -0.0252713"/>
      <mass value="0.100006"/>
      <inertia ixx="8.376e-05" ixy="7.555e-08" ixz="-1.163e-06" iyy="8.104e-05" iyz="1.547e-07" izz="2.398e-05"/>
    </inertial>
    <visual><origin xyz="-0.0175 0 -0.007"/><geometry><box size="0.059 0.046 0.01"/></geometry><material name="print"/></visual>
    <visual><origin xyz="-0.0325 0 0.017"/><geometry><box size="0.029 0.046 0.058"/></geometry><material name="print"/></visual>
    <visual><origin xyz="-0.031 0.0005 -0.024"/><geometry><box size="0.038 0.055 0.028"/></geometry><material name="print"/></visual>
    <visual><origin xyz="-0.0305 0 -0.0415"/><geometry><box size="0.025 0.04 0.045"/></geometry><material name="servo"/></visual>
  </link>

  <joint name="shoulder_lift" type="revolute">
    <parent link="shoulder_link"/>
    <child link="upper_arm_link"/>
    <origin xyz="-0.0303992 -0.0182778 -0.0542" rpy="-1.5708 -1.5708 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-1.74533" upper="1.74533" velocity="10" effort="2.94"/>
  </joint>
  <link name="upper_arm_link">
    <inertial>
      <origin xyz="-0.0898471 -0.00838224 0.0184089"/>
      <mass value="0.103"/>
      <inertia ixx="4.08e-05" ixy="-1.978e-05" ixz="-4.03e-08" iyy="0.0001473" iyz="8.973e-09" izz="0.0001425"/>
    </inertial>
    <visual><origin xyz="-0.0365 0 -0.008"/><geometry><box size="0.097 0.024 0.01"/></geometry><material name="print"/></visual>
    <visual><origin xyz="-0.0365 0 0.048"/><geometry><box size="0.097 0.024 0.01"/></geometry><material name="print"/></visual>
    <visual><origin xyz="-0.0825 0 0.02"/><geometry><box size="0.095 0.024 0.056"/></geometry><material name="print"/></visual>
    <visual><origin xyz="-0.1125 -0.0155 0.0185"/><geometry><box size="0.025 0.045 0.039"/></geometry><material name="servo"/></visual>
  </link>

  <joint name="elbow_flex" type="revolute">
    <parent link="upper_arm_link"/>
    <child link="lower_arm_link"/>
    <origin xyz="-0.11257 -0.028 0" rpy="0 0 1.5708"/>
    <axis xyz="0 0 1"/>
    <limit lower="-1.69" upper="1.69" velocity="10" effort="2.94"/>
  </joint>
  <link name="lower_arm_link">
    <inertial>
      <origin xyz="-0.0980701 0.00324376 0.0182831"/>
      <mass value="0.104"/>
      <inertia ixx="2.874e-05" ixy="7.412e-06" ixz="1.264e-06" iyy="0.0001598" iyz="-4.902e-08" izz="0.0001453"/>
    </inertial>
    <visual><origin xyz="-0.0315 0 -0.007"/><geometry><box size="0.087 0.024 0.01"/></geometry><material name="print"/></visual>
    <visual><origin xyz="-0.0315 0 0.047"/><geometry><box size="0.087 0.024 0.01"/></geometry><material name="print"/></visual>
    <visual><origin xyz="-0.0765 0.002 0.02"/><geometry><box size="0.083 0.028 0.054"/></geometry><material name="print"/></visual>
    <visual><origin xyz="-0.1225 0.0055 0.0185"/><geometry><box size="0.045 0.025 0.039"/></geometry><material name="servo"/></visual>
  </link>

  <joint name="wrist_flex" type="revolute">
    <parent link="lower_arm_link"/>
    <child link="wrist_link"/>
    <origin xyz="-0.1349 0.0052 0" rpy="0 0 -1.5708"/>
    <axis xyz="0 0 1"/>
    <limit lower="-1.65806" upper="1.65806" velocity="10" effort="2.94"/>
  </joint>
  <link name="wrist_link">
    <inertial>
      <origin xyz="-0.000103312 -0.0386143 0.0281156"/>
      <mass value="0.079"/>
      <inertia ixx="3.683e-05" ixy="1.789e-08" ixz="-5.281e-08" iyy="2.539e-05" iyz="3.641e-06" izz="2.1e-05"/>
    </inertial>
    <visual><origin xyz="0 -0.006 -0.0055"/><geometry><box size="0.028 0.036 0.007"/></geometry><material name="print"/></visual>
    <visual><origin xyz="0 -0.006 0.0485"/><geometry><box size="0.028 0.036 0.009"/></geometry><material name="print"/></visual>
    <visual><origin xyz="-0.001 -0.03 0.0215"/><geometry><box size="0.032 0.02 0.061"/></geometry><material name="print"/></visual>
    <visual><origin xyz="0 -0.0425 0.0305"/><geometry><box size="0.024 0.039 0.045"/></geometry><material name="servo"/></visual>
  </link>

  <joint name="wrist_roll" type="revolute">
    <parent link="wrist_link"/>
    <child link="gripper_link"/>
    <origin xyz="0 -0.0611 0.0181" rpy="1.5708 0.0486795 3.14159"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.74385" upper="2.84121" velocity="10" effort="2.94"/>
  </joint>
  <link name="gripper_link">
    <inertial>
      <origin xyz="0.000213627 0.000245138 -0.025187"/>
      <mass value="0.087"/>
      <inertia ixx="2.751e-05" ixy="-3.352e-07" ixz="-5.735e-06" iyy="4.337e-05" iyz="-5.178e-08" izz="3.451e-05"/>
    </inertial>
    <visual><origin xyz="-0.0025 0 -0.006"/><geometry><box size="0.065 0.048 0.012"/></geometry><material name="print"/></visual>
    <visual><origin xyz="0.0075 0.0005 -0.0235"/><geometry><box size="0.045 0.039 0.025"/></geometry><material name="servo"/></visual>
    <visual><origin xyz="-0.025 0 -0.031"/><geometry><box size="0.02 0.036 0.038"/></geometry><material name="print"/></visual>
    <visual><origin xyz="-0.0195 0 -0.063"/><geometry><box size="0.015 0.018 0.03"/></geometry><material name="print"/></visual>
    <visual><origin xyz="-0.01245 0 -0.089"/><geometry><box size="0.0091 0.012 0.03"/></geometry><material name="print"/></visual>
  </link>

  <joint name="gripper_frame_joint" type="fixed">
    <parent link="gripper_link"/>
    <child link="gripper_frame_link"/>
    <origin xyz="-0.0079 -0.000218121 -0.0981274" rpy="0 3.14159 0"/>
  </joint>
  <link name="gripper_frame_link"/>

  <joint name="gripper" type="revolute">
    <parent link="gripper_link"/>
    <child link="moving_jaw_so101_v1_link"/>
    <origin xyz="0.0202 0.0188 -0.0234" rpy="1.5708 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-0.174533" upper="1.74533" velocity="10" effort="2.94"/>
  </joint>
  <link name="moving_jaw_so101_v1_link">
    <inertial>
      <origin xyz="-0.00157495 -0.0300244 0.0192755"/>
      <mass value="0.012"/>
      <inertia ixx="6.614e-06" ixy="-3.198e-07" ixz="-5.907e-09" iyy="1.89e-06" iyz="-1.099e-07" izz="5.287e-06"/>
    </inertial>
    <visual><origin xyz="0 -0.007 0.019"/><geometry><box size="0.02 0.034 0.046"/></geometry><material name="print"/></visual>
    <visual><origin xyz="-0.0015 -0.041 0.019"/><geometry><box size="0.013 0.038 0.018"/></geometry><material name="print"/></visual>
    <visual><origin xyz="-0.00715 -0.069 0.01875"/><geometry><box size="0.0103 0.026 0.0125"/></geometry><material name="print"/></visual>
  </link>
</robot>
