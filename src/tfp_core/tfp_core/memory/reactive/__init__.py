"""The kind `none`."""
