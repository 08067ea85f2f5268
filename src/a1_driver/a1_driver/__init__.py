"""The Galaxea A1's driver, its links to an arm, and the simulator node."""
