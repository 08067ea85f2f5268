"""The `tfp` verbs of this package."""
