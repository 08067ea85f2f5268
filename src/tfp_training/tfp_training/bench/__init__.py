"""What `tfp bench` measures. Each ratio times both of its sides in turn, in one run."""
