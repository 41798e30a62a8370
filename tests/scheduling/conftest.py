from tests.probe.slurm.lab import slurm_lab  # noqa: F401
