"""The console as a page. Only `server` and `feed` need the `console` extra."""
