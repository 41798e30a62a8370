"""Sizing jobs to the time they have left, and campaigns of such jobs."""
