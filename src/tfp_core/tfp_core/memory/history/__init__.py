"""The kind `history`."""
