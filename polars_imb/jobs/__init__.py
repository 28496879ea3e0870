"""Scheduled jobs: one file says what to evaluate, what must hold, and where the results go."""
