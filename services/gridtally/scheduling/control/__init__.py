"""Planning, applying and undoing changes to Slurm and HTCondor. The other features here share it."""
