"""Moves usage in and out: imports, probes, other installations and other accounting systems."""
