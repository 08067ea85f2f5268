"""The view of the console's state in a terminal."""
