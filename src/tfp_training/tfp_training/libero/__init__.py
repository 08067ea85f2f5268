"""The LIBERO benchmark: its demonstrations as takes, and trials in its simulator."""
