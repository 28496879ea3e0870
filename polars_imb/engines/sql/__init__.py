"""The SQL engine: the reductions as named steps, run in a database or printed."""
