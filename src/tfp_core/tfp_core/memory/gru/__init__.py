"""The kinds `gru` and `gru_dt`."""
