"""Checking and booking the batches that probes and imports send."""
