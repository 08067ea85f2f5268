"""The kind `ltc_dt`."""
