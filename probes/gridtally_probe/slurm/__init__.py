"""Reads jobs from Slurm: from exported files (`files`) or from a running cluster (`polling`)."""
