"""Creates Slurm's accounts and associations from the registry, so that membership is kept once."""
