"""Answers any cut of usage. Other features call `report.get_usage`."""
