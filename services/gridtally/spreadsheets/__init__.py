"""Reads CSV files as spreadsheet programs really save them."""
