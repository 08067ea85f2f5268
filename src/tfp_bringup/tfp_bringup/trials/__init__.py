"""The episode manager: one trial after another, in simulation or on a real arm."""
