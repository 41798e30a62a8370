"""Reads what Slurm's controller has counted, and sets the limits of accounts and partitions."""

import math
import re
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from more_itertools import map_reduce, partition

from gridtally.scheduling.control.quoting import slurm_name
from gridtally.scheduling.control.rules import Key, PlanStep, Wanted
from gridtally.scheduling.control.slurm import SlurmAccounts
from gridtally.scheduling.enforcement.allowances import JobKind
from gridtally_probe.errors import UnavailableError

DENIED = "denied"
_PARTITION = "partition "
_QUEUE_FIELDS = (
    "Account UserName Partition StateCompact NumCPUs NumNodes PendingTime TimeLeft tres-alloc Reason"
)
PATIENCE_SECONDS = 600
"""Slurm may give a job more CPUs than it asks for. One that has waited this long counts with whole nodes."""
TOLERANCE = 200
"""Slurm's counters decay all the time. A limit is rewritten once it is out by this part of what is left."""


class QueuedJob(NamedTuple):
    login: str
    partitions: list[str]
    has_gpus: bool
    is_pending: bool
    cpu_hours: float
    """The job may still take this much."""


class SlurmLimits(SlurmAccounts):
    """Also manages whether a partition denies an account, which Slurm forgets when it is reconfigured."""

    def _ask(self, command: str, *arguments: str) -> list[str]:
        remote = self.cluster != self.configuration["ClusterName"].lower()
        return list(self.commands.lines(command, *([f"-M{self.cluster}"] if remote else []), *arguments))

    @cached_property
    def controller(self) -> dict[str, str]:
        """Returns the configuration of the cluster that is changed, which may not be this host's."""
        pairs = (line.partition("=") for line in self._ask("scontrol", "show", "config"))
        return {name.strip(): value.strip() for name, _, value in pairs}

    @cached_property
    def tracked(self) -> list[str]:
        return self.controller.get("AccountingStorageTRES", "cpu").split(",")

    @cached_property
    def job_kinds(self) -> list[JobKind]:
        kinds = []
        for line in self._ask("sinfo", "-a", "-e", "-h", "-o", "%R|%c|%X|%Y|%G"):
            if row := re.fullmatch(r"(.+)\|(\d+)\|([1-9]\d*)\|([1-9]\d*)\|(.*)", line.strip()):
                cpus_per_core = max(int(row[2]) // (int(row[3]) * int(row[4])), 1)
                types = re.findall(r"(?:^|,)gpu:(?:([^:,(]+):)?\d", row[5])
                kinds += [JobKind(row[1], cpus_per_core, gpu_type) for gpu_type in (None, *types)]
        return list(dict.fromkeys(kinds))

    @cached_property
    def queue(self) -> dict[str, list[QueuedJob]]:
        """Returns each account's running jobs, and those that wait without a hold or a dependency."""
        jobs: dict[str, list[QueuedJob]] = {}
        fields = ",".join(f"{name}:|" for name in _QUEUE_FIELDS.split())
        node_cpus = max(map(int, self._ask("sinfo", "-a", "-e", "-h", "-o", "%c")), default=1)
        core_cpus = max((kind.cpus_per_core for kind in self.job_kinds), default=1)
        for line in self._ask("squeue", "-a", "-h", "-r", "-t", "PD,R", "-O", fields):
            account, login, names, state, listed, nodes, waited, time_left, tres, reason = line.split("|", 9)
            if reason.startswith(("JobHeld", "Dependency")):
                continue
            cpus, is_pending = int(listed), state == "PD"
            if is_pending:
                cpus += -cpus % core_cpus
                if int(waited) > PATIENCE_SECONDS:
                    cpus = max(cpus, int(nodes.rpartition("-")[2]) * node_cpus)
            job = QueuedJob(login, names.split(","), "gres/gpu" in tres, is_pending, cpus * _hours(time_left))
            jobs.setdefault(account, []).append(job)
        return jobs

    @cached_property
    def _counters(self) -> dict[tuple[str, str, str, str], tuple[str, int]]:
        """Returns the limit and the minutes counted, by account, login, field and resource."""
        counters: dict[tuple[str, str, str, str], tuple[str, int]] = {}
        for line in self._ask("scontrol", "-o", "show", "assoc_mgr", "flags=assoc"):
            if who := re.search(r" Account=(\S+) UserName=([^\s(]*)", line):
                for field, listed in re.findall(r" (GrpTRES(?:Run)?Mins)=(\S+)", line):
                    for tres, limit, used in re.findall(r"\b(cpu|gres/gpu|node)=(\w+)\((\d+)\)", listed):
                        # A user has one association for each partition, if the site binds users to them.
                        key = (who[1], who[2], field, tres)
                        counters[key] = limit, max(int(used), counters.get(key, ("", 0))[1])
        return counters

    def minutes_limit(
        self, account: str, login: str, tres: str, left: float, free: float
    ) -> dict[Key, Wanted]:
        """Describes the limit under which jobs can take `left` more hours, of which `free` are not held.

        GrpTRESMins also counts the jobs that end before our next run. But without `safe` it kills jobs.
        """
        if tres not in self.tracked:
            return {}
        field = (
            "GrpTRESMins"
            if "safe" in self.controller.get("AccountingStorageEnforce", "")
            else "GrpTRESRunMins"
        )
        present, counted = self._counters.get((account, login, field, tres), ("", 0))
        # `left` misses what ran since the probe's last report, and `free` what started since. Take the less.
        _, still_to_run = self._counters.get((account, login, "GrpTRESRunMins", tres), ("", 0))
        minutes = int(min(60 * left, 60 * free + still_to_run) + 1e-6)
        why = f"{minutes / 60:,.2f} h of {tres} are left"
        limit = minutes + (counted if field == "GrpTRESMins" else 0)
        close_enough = present.isdecimal() and abs(int(present) - limit) * TOLERANCE <= minutes
        return {
            self.key(account, f"{field}={tres}", login): Wanted(present if close_enough else str(limit), why)
        }

    def denial(self, name: str, account: str) -> Key:
        return Key(_PARTITION + name, f"DenyAccounts={slurm_name(account)}")

    def can_deny(self, name: str) -> bool:
        """Slurm ignores DenyAccounts on a partition that has AllowAccounts."""
        return self._partitions.get(name, {}).get("AllowAccounts", "ALL") == "ALL"

    @cached_property
    def _partitions(self) -> dict[str, dict[str, str]]:
        rows = [
            dict(re.findall(r"(\w+)=(\S*)", line))
            for line in self._ask("scontrol", "-a", "-o", "show", "partition")
        ]
        return {row["PartitionName"]: row for row in rows if "PartitionName" in row}

    def _denied(self, subject: str) -> list[str]:
        listed = self._partitions[subject.removeprefix(_PARTITION)].get("DenyAccounts", "")
        return list(filter(None, listed.split(",")))

    def read(self, keys: Sequence[Key]) -> dict[Key, str]:
        of_accounts, of_partitions = partition(lambda key: key.subject.startswith(_PARTITION), keys)
        return super().read(list(of_accounts)) | {
            key: DENIED if key.setting.partition("=")[2] in self._denied(key.subject) else ""
            for key in of_partitions
            if key.subject.removeprefix(_PARTITION) in self._partitions
        }

    def write(self, steps: Sequence[PlanStep]) -> None:
        of_accounts, of_partitions = partition(lambda step: step.key.subject.startswith(_PARTITION), steps)
        super().write(list(of_accounts))
        for subject, changes in map_reduce(of_partitions, lambda step: step.key.subject).items():
            planned = {step.key.setting.partition("=")[2]: step.planned for step in changes}
            denied = [
                name
                for name, value in (dict.fromkeys(self._denied(subject), DENIED) | planned).items()
                if value
            ]
            try:
                self._ask(
                    "scontrol",
                    "update",
                    f"PartitionName={subject.removeprefix(_PARTITION)}",
                    f"DenyAccounts={','.join(denied)}",
                )
            except UnavailableError as error:
                raise UnavailableError(
                    f"{subject} was not changed, which takes root or an Administrator: {error}"
                ) from error
            del self._partitions


def _hours(time_left: str) -> float:
    """Reads [DAYS-][HOURS:]MINUTES:SECONDS, and rounds up to minutes as Slurm's counters do."""
    if not (parts := re.fullmatch(r"(?:(\d+)-)?(?:(\d+):)?(\d+):\d+", time_left)):
        return math.inf if time_left == "UNLIMITED" else 0
    days, hours, minutes = (int(part or 0) for part in parts.groups())
    return 24 * days + hours + (minutes + 1) / 60
