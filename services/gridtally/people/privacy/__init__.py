"""Exporting and erasing what the books hold about a person."""
