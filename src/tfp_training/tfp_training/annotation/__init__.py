"""Marking events in a take frame by frame, so that timed success comes from stamps."""
