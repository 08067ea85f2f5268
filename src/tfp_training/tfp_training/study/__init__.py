"""`tfp study`: a grid of tasks, methods and seeds, from demonstrations to tables."""
