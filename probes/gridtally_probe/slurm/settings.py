"""The `slurm:` section of the probe's settings."""

from dataclasses import dataclass, fields

from gridtally_probe.errors import InputError

_MAY_BE_ZERO = ("backfill_days", "reread_days", "settle_seconds")
_LARGEST = {"days": 36_500, "seconds": 366 * 86_400}


@dataclass(frozen=True)
class SlurmSettings:
    bin_directory: str | None = None
    """Where sacct and the other commands are, if not on the PATH."""
    slurm_conf: str | None = None
    remote_cluster: str | None = None
    """Another cluster of the same slurmdbd, as for `sacct -M`."""
    controller: bool = True
    """False where only slurmdbd can be reached, as for a retired cluster."""
    hook_directory: str | None = None
    job_names: bool = False
    used_cpu_time: bool = True
    """Costs a second query, for the steps of the jobs that ended."""
    backfill_days: int = 31
    window_seconds: int = 86_400
    """The longest period asked for at once."""
    overlap_seconds: int = 300
    settle_seconds: int = 30
    """How long a record may take to reach the database when none is queued."""
    running_seconds: int = 900
    reread_seconds: int = 86_400
    reread_days: int = 7
    timeout_seconds: int = 300

    def __post_init__(self) -> None:
        for field in fields(self):
            if most := _LARGEST.get(field.name.rpartition("_")[2]):
                least = 0 if field.name in _MAY_BE_ZERO else 1
                if not least <= getattr(self, field.name) <= most:
                    raise InputError(f"slurm.{field.name}: must be from {least} to {most:,}")
        if self.overlap_seconds < self.settle_seconds:
            raise InputError(
                "slurm.overlap_seconds: must be at least settle_seconds, or late jobs are missed"
            )
        if self.remote_cluster and ("," in self.remote_cluster or self.remote_cluster.lower() == "all"):
            raise InputError("slurm.remote_cluster: a probe reads one cluster; run one probe for each")
