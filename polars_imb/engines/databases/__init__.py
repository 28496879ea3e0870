"""Connects the SQL engine to DuckDB, PostgreSQL and Spark."""
