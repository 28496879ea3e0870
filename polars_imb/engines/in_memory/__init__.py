"""The Polars engine: Polars holds the columns and applies the formulas, and NumPy sorts."""
