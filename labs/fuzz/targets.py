"""Lists what is fuzzed. Each entry makes its target when it is called."""

from functools import partial

from labs.fuzz import job_files, other_files

TARGETS = {
    **{name: lambda make=make: job_files.job_target(make()) for name, make in job_files.SAMPLES.items()},
    "parquet": job_files.parquet_target,
    "sacctmgr-dump": partial(other_files.sacctmgr_target, "sacctmgr-dump.cfg"),
    "sacctmgr-listing": partial(other_files.sacctmgr_target, "sacctmgr-assoc.psv"),
    **{f"quota-{tool}": partial(other_files.quota_target, tool) for tool in ("lfs", "gpfs", "csv")},
    "spool": other_files.spool_target,
    "backup": other_files.backup_target,
}
