"""Explaining the priority of a pending Slurm job."""
