"""Knows who the users are, checks who is calling, and exports or erases personal data."""
