"""Writes the files that follow from the registry. Run `python -m polars_imb.generate` in a checkout."""
