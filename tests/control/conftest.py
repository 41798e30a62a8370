from tests.slurm.lab import slurm_lab  # noqa: F401
