"""Writes finished jobs in the formats of other accounting systems."""
