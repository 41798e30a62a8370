"""Watches whether every probe and cluster is still reporting."""
