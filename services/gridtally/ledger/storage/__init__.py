"""Charges stored data. The books keep one run for each project, file system and month."""
