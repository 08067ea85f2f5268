"""From stamped messages to observations and the intervals between them. Imports no torch."""
