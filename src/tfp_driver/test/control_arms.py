"""URDFs of made-up arms. Their meshes do not exist."""

FIVE = ("pan", "lift", "elbow", "flex", "roll")
SEVEN = tuple(f"axis_{number}" for number in range(1, 8))
_LIMIT = '<limit lower="-2.5" upper="2.5" velocity="2" effort="10"/>'
_FINGER = '<limit lower="0" upper="0.04" velocity="0.1" effort="10"/>'


def _joint(name, kind, parent, axis, more):
    return f"""
    <link name="{name}_link">
      <visual><geometry><mesh filename="package://absent/{name}.stl"/></geometry></visual>
    </link>
    <joint name="{name}" type="{kind}">
      <parent link="{parent}"/><child link="{name}_link"/>
      <origin xyz="0.05 0 0.08"/><axis xyz="{axis}"/>{more}
    </joint>"""


def chain(joints, continuous=(), finger=""):
    """An arm on the link `base`. A finger comes with a second one that mimics it."""
    text = ""
    parent = "base"
    for index, name in enumerate(joints):
        axis = "0 0 1" if index in (0, len(joints) - 1) else "0 1 0"
        kind, limit = ("continuous", "") if name in continuous else ("revolute", _LIMIT)
        text += _joint(name, kind, parent, axis, limit)
        parent = f"{name}_link"
    if finger:
        text += _joint(finger, "prismatic", parent, "0 1 0", _FINGER)
        mimic = f'<mimic joint="{finger}"/>'
        text += _joint(f"{finger}_twin", "prismatic", parent, "0 -1 0", _FINGER + mimic)
    return text


def robot(name, *chains):
    return f'<robot name="{name}"><link name="base"/>{"".join(chains)}</robot>'


FIVE_URDF = robot("five", chain(FIVE))
SEVEN_URDF = robot("seven", chain(SEVEN, continuous=SEVEN[::2], finger="finger"))
LEFT = ("left_pan", "left_lift")
RIGHT = ("right_pan", "right_lift")
PAIR_URDF = robot("pair", chain(LEFT, finger="left_finger"), chain(RIGHT, finger="right_finger"))
