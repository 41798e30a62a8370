"""Adapters to the other systems of a centre: its database, mail, web hooks and billing."""
