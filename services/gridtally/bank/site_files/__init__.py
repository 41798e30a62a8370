"""Applying a site file, and previewing what it would change."""
