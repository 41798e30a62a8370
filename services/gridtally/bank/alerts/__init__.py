"""Alerts when a project nears or passes the end of its hours."""
