"""Writes the yearly report, as a document with charts and as a spreadsheet."""
