"""Demonstrations as arrays."""
