"""The SQL engine: the reductions as named steps, run by DuckDB or printed as its macros."""
