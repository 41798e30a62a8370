"""Turns the figures of a year into tables."""
