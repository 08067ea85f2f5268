"""A five-joint arm with no gripper. Its links have no shapes, so the simulator draws rods."""

from tfp_core.arm import Arm, Tool, Urdf

URDF = """
<robot name="my_arm">
  <link name="base"/> <link name="turret"/> <link name="upper_arm"/>
  <link name="forearm"/> <link name="wrist"/> <link name="pen"/>
  <joint name="pan" type="revolute">
    <parent link="base"/> <child link="turret"/> <origin xyz="0 0 0.04"/> <axis xyz="0 0 1"/>
    <limit lower="-2.5" upper="2.5" velocity="2" effort="20"/>
  </joint>
  <joint name="lift" type="revolute">
    <parent link="turret"/> <child link="upper_arm"/> <origin xyz="0 0 0.08"/> <axis xyz="0 1 0"/>
    <limit lower="-1.5" upper="1.8" velocity="2" effort="20"/>
  </joint>
  <joint name="elbow" type="revolute">
    <parent link="upper_arm"/> <child link="forearm"/> <origin xyz="0 0 0.26"/> <axis xyz="0 1 0"/>
    <limit lower="0" upper="2.7" velocity="2" effort="20"/>
  </joint>
  <joint name="flex" type="revolute">
    <parent link="forearm"/> <child link="wrist"/> <origin xyz="0 0 0.24"/> <axis xyz="0 1 0"/>
    <limit lower="-2" upper="2" velocity="2" effort="5"/>
  </joint>
  <joint name="roll" type="revolute">
    <parent link="wrist"/> <child link="pen"/> <origin xyz="0 0 0.04"/> <axis xyz="0 0 1"/>
    <limit lower="-2.5" upper="2.5" velocity="2" effort="5"/>
  </joint>
</robot>
"""

MY_ARM = Arm.from_urdf(
    Urdf(URDF, "my_lab's URDF"),  # For a file, use Urdf.read(path).
    tools=[Tool("pen", offset_m=(0, 0, 0.08))],
    home=[0.0, 0.3, 1.5, 1.34, 0.0],
)
