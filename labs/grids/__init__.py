"""Feeds the real systems of the grids, and compares their totals with the books."""
