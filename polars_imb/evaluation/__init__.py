"""`evaluate` and `compare`: from options and a source to a table of results."""
