"""Giving hours to projects, and moving hours between grants."""
