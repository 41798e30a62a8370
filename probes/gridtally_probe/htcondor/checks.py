"""Checks an access point's configuration and the probe's rights, for `gridtally-probe check`."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from gridtally_probe.errors import UnavailableError
from gridtally_probe.htcondor.commands import CondorCommands
from gridtally_probe.htcondor.history_files import banner_time, first_ad, with_rotated_files
from gridtally_probe.htcondor.settings import HTCondorSettings
from gridtally_probe.reading import CheckResult

SAFE_HOURS = 72
"""History should reach back this far, so that a probe that stops on a Friday has lost nothing by Monday."""
IMMUTABLE_ATTRIBUTES = ("AcctGroup", "AccountingGroup", "GlobalJobId", "QDate")
_CONFIG_REMEDY = "Put 50-gridtally.conf in /etc/condor/config.d and run condor_reconfig"
WRITE_RIGHTS_REMEDY = (
    "Give the folder the probe's group and mode 0770; under systemd, also name it in ReadWritePaths="
)
_READ_RIGHTS_REMEDY = "Run the probe as the condor user, or give its user the right to read this"


def check_command(subject: str, run_command: Callable[[], object], remedy: str) -> CheckResult:
    try:
        run_command()
    except UnavailableError as error:
        return CheckResult(subject, False, str(error), remedy)
    return CheckResult(subject, True, "answers")


def check_history_files(
    subject: str, knob: str, path: Path | None, commands: CondorCommands, now: int
) -> CheckResult:
    """Checks that the files are readable, and that rotation keeps them long enough."""
    if path is None:
        return CheckResult(
            subject, False, f"{knob} is not set, so runs are missed or misjudged", _CONFIG_REMEDY
        )
    times = []
    try:
        paths = with_rotated_files(path)
        for file_path in paths:
            with suppress(FileNotFoundError), file_path.open("rb") as file:
                times.append(banner_time(first_ad(file)))
    except OSError as error:
        return CheckResult(subject, False, f"{error.filename}: {error.strerror}", _READ_RIGHTS_REMEDY)
    if not any(times):
        return CheckResult(subject, True, f"{path} has no dated ads yet")
    hours = (now - min(filter(None, times))) / 3600
    detail = f"{path} and {len(paths) - 1} rotated files reach back {hours:,.1f} hours"
    knob_prefix = "MAX_HISTORY" if knob == "HISTORY" else "MAX_EPOCH_HISTORY"
    with suppress(UnavailableError, ValueError):
        if hours < SAFE_HOURS and len(paths) - 1 >= int(commands.config(f"{knob_prefix}_ROTATIONS") or 2):
            remedy = f"Raise {knob_prefix}_LOG or {knob_prefix}_ROTATIONS until they hold {SAFE_HOURS} hours"
            return CheckResult(subject, False, f"{detail}, and older ones are being removed", remedy)
    return CheckResult(subject, True, detail)


def check_per_job_folder(folder: Path | None, remove: bool) -> CheckResult:
    subject = "per-job files"
    if folder is None:
        return CheckResult(subject, True, "not in use")
    if not folder.is_dir():
        remedy = f"install -d -o condor -g gridtally-probe -m 0770 {folder}"
        return CheckResult(subject, False, f"{folder} is not a folder", remedy)
    if not os.access(folder, os.R_OK | os.X_OK):
        return CheckResult(subject, False, f"{folder} cannot be read", _READ_RIGHTS_REMEDY)
    if remove and not os.access(folder, os.W_OK):
        return CheckResult(subject, False, f"files in {folder} cannot be removed", WRITE_RIGHTS_REMEDY)
    handling = (
        "removed once stored" if remove else "left there: empty the folder, or set remove_per_job_files"
    )
    return CheckResult(subject, True, f"files in {folder} are read, and {handling}")


def check_job_attributes(
    commands: CondorCommands, settings: HTCondorSettings, machine_attributes: tuple[str, ...]
) -> Iterator[CheckResult]:
    recorded = ("Cpus", *vars(settings.slot_names).values(), *machine_attributes)
    for subject, knob, names, consequence in (
        ("machine attributes", "SYSTEM_JOB_MACHINE_ATTRS", recorded, "job ads will not record"),
        ("edits by users", "IMMUTABLE_JOB_ATTRS", IMMUTABLE_ATTRIBUTES, "users can edit"),
    ):
        listed = (
            f"{commands.config(knob)} {commands.config(f'SYSTEM_{knob}')}".lower().replace(",", " ").split()
        )
        if missing := " ".join(name for name in names if name.lower() not in listed):
            remedy = f"Add `{knob} = $({knob}) {missing}` to the schedd's configuration; run condor_reconfig"
            yield CheckResult(subject, False, f"{consequence} {missing}", remedy)
        else:
            yield CheckResult(subject, True, f"{knob} has {' '.join(names)}")
