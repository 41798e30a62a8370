"""Recognising the reports of one job, and joining them into one record."""
