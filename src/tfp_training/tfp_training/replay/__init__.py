"""Judging a checkpoint offline, by running it over bags. Nothing here knows a robot."""
