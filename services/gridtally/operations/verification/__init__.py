"""Checking that prices and totals follow from the runs, and repairing them."""
