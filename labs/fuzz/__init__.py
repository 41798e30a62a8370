"""Feeds damaged input to every parser that Gridtally has of its own."""
