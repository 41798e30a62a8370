"""Recognises the reports of one job, and joins them into one record."""
