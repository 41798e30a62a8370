"""Probes that read Slurm and HTCondor, and report jobs to Gridtally."""

__version__ = "0.1.0"
