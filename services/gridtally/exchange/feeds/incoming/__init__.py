"""Reads the records of other accounting systems as usage."""
