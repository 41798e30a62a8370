"""The entry points, and the one table of features."""
