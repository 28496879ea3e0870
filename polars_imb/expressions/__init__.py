"""Metrics as Polars expressions, a module for each task."""
