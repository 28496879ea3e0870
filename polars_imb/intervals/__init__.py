"""Uncertainty: draws over an engine's blocks, replicates of the formulas, and the intervals made from them."""
