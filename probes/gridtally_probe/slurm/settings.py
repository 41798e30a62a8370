"""Defines the `slurm:` section of the probe's settings."""

from dataclasses import dataclass, fields

from gridtally_probe.errors import InputError

_MAY_BE_ZERO = ("backfill_days", "reread_days", "settle_seconds")
_LARGEST = {"days": 36_500, "seconds": 366 * 86_400}


@dataclass(frozen=True)
class SlurmSettings:
    bin_directory: str | None = None
    """This folder holds sacct and the other commands, if they are not on the PATH."""
    slurm_conf: str | None = None
    remote_cluster: str | None = None
    """This names another cluster of the same slurmdbd, as `sacct -M` does."""
    controller: bool = True
    """Set this to false if only slurmdbd can be reached, as for a retired cluster."""
    hook_directory: str | None = None
    job_names: bool = False
    used_cpu_time: bool = True
    """Reporting what jobs used (CPU, GPU, memory) costs a second query, for the steps of those that ended."""
    backfill_days: int = 31
    window_seconds: int = 86_400
    """No sacct query covers a longer period than this."""
    overlap_seconds: int = 300
    settle_seconds: int = 30
    """A job may take this long to reach the database when slurmctld has no backlog."""
    running_seconds: int = 900
    reread_seconds: int = 86_400
    reread_days: int = 7
    timeout_seconds: int = 300

    def __post_init__(self) -> None:
        for field in fields(self):
            if maximum := _LARGEST.get(field.name.rpartition("_")[2]):
                minimum = 0 if field.name in _MAY_BE_ZERO else 1
                if not minimum <= getattr(self, field.name) <= maximum:
                    raise InputError(f"slurm.{field.name}: must be from {minimum} to {maximum:,}")
        if self.overlap_seconds < self.settle_seconds:
            raise InputError(
                "slurm.overlap_seconds: must be at least settle_seconds, or late jobs are missed"
            )
        if self.remote_cluster and ("," in self.remote_cluster or self.remote_cluster.lower() == "all"):
            raise InputError("slurm.remote_cluster: a probe reads one cluster; run one probe for each")
