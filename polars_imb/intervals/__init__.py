"""Uncertainty: draws over an engine's blocks, replicates of the formulas, and intervals from them."""
