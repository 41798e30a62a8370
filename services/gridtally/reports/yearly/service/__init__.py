"""Asks for the figures of a year, and renders them. It needs only a client, so a page can use it too."""
