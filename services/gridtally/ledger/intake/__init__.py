"""Checks and books the batches that probes and imports send."""
