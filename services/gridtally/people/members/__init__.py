"""Adds people to projects and removes them, for operators and for the projects' leaders."""
