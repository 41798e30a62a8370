"""Checks an installation from end to end, and says what to do about each finding."""
