"""Bringing books that an earlier release wrote to the present format."""
