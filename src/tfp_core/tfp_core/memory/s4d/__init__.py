"""The kinds `s4d` and `s4d_dt`."""
