"""Refunding jobs, moving them to another project, and voiding them."""
