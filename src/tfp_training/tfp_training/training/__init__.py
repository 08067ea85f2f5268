"""Fitting a policy to episodes."""
