"""The ways to reach an arm, behind one interface: `base.Link`."""
