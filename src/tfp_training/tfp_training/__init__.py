"""Bags to episodes, training, evaluation, replay and the `tfp` command. Needs no ROS."""
