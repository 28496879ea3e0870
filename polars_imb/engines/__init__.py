"""Reads rows and reduces them to statistics, in Polars or in SQL."""
