"""Reductions of files that are too large for memory."""
