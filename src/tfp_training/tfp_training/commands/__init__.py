"""One module per verb of the `tfp` command."""
