"""Why a Slurm job waits where it does."""
