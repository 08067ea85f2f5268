"""pi0.5 on transformers' own classes. Importing this needs the `pi05` extra."""
