"""Identifies callers by their tokens or MUNGE credentials."""
