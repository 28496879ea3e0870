"""Prints one query for the estimates, which needs neither Python nor macros."""
