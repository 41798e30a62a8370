"""Accounting for computing centres."""
