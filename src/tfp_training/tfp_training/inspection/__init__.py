"""What `tfp inspect` finds in a folder of bags, and how it shows it."""
