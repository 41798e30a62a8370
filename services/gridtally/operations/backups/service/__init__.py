"""Reads the books page by page, keeps the pages in an archive, and restores them."""
