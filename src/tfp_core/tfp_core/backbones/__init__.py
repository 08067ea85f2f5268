"""Action generators that a memory can condition."""
