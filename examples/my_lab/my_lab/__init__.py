"""A lab's own memory, scene and arm for TFP."""
