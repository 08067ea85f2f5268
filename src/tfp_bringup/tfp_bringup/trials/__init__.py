"""The episode manager: one trial after another, in simulation or at the bench."""
