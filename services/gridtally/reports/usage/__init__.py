"""Totals of usage, grouped by project, user, month and more."""
