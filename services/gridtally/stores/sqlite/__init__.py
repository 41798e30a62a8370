"""The embedded mode's store."""
