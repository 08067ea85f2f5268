"""The recorder node, teleoperation and the operator's console."""
