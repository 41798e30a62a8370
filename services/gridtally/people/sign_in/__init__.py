"""Serves the portal, and signs people in to it."""
