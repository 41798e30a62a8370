"""Writes a first site file and registry from what Slurm already knows."""
