"""Feeds in: the records of other systems, as usage."""
