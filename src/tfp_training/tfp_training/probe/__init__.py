"""`tfp probe`: what a linear readout can find in a frozen policy (appendices D.6 and D.7)."""
