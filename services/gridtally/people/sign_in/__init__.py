"""Serving the portal, and signing people in to it."""
