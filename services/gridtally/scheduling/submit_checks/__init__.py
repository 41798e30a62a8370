"""Checking a job's project when it is submitted."""
