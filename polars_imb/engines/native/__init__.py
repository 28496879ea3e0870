"""Turns a request into one native Polars expression, which runs in any context and serialises."""
