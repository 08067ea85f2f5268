"""What is particular to the Galaxea A1. The driver itself is in tfp_driver."""
