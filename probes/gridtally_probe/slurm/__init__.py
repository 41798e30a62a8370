"""Reading Slurm."""
