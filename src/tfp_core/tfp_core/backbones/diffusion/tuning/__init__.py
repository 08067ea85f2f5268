"""Faster ways to the same numbers on a CPU. Nothing here is part of the method."""
