"""The Temporal Flow memory, whose equation is in `memory.py`, and its ablations."""
