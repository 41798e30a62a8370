"""Checks Slurm's configuration and the probe's rights, for `gridtally-probe check`."""

import os
import pwd
import re
import time
from collections.abc import Iterator
from contextlib import suppress

from gridtally_probe.errors import UnavailableError
from gridtally_probe.reading import CheckResult
from gridtally_probe.slurm.commands import SlurmCommands
from gridtally_probe.slurm.node_shares import HookLogs
from gridtally_probe.slurm.settings import SlurmSettings
from gridtally_probe.slurm.slurmctld import Slurmctld
from gridtally_probe.slurm.values import END_STATES, limit_seconds

_DAYS_IN = {"hour": 1 / 24, "day": 1, "month": 30}
_LAST_TO_SHOW_PRIVATE_DATA = "24.11"
"""In 26.05, `sacctmgr show config` gives the PrivateData of slurm.conf as that of slurmdbd."""


class SlurmChecks:
    def __init__(self, commands: SlurmCommands, settings: SlurmSettings) -> None:
        self._commands, self._settings = commands, settings
        self._slurmctld = Slurmctld(commands)

    def all(self) -> Iterator[CheckResult]:
        remedy = "Start slurmdbd and munged, or set slurm.bin_directory and slurm.slurm_conf."
        yield from _unless_unavailable("slurmdbd", self._check_slurmdbd(), remedy)
        if self._settings.controller:
            remedy = "Start slurmctld, or set slurm.controller to false if it is retired."
            yield from _unless_unavailable("slurmctld", self._check_slurmctld(), remedy)
        if folder := self._settings.hook_directory:
            remedy = "Create it, writable by SlurmUser and readable by the probe."
            yield from _unless_unavailable("hook logs", _check_hook_logs(folder), remedy)

    def visibility(self) -> Iterator[CheckResult]:
        """Checks for the settings under which sacct succeeds but silently leaves jobs out."""
        cluster = self._settings.remote_cluster
        if cluster:
            rows = self._commands.table(1, "sacctmgr", "-nP", "show", "cluster", "format=cluster")
            known_clusters = [name for (name,) in rows]
            yield _result(
                "cluster",
                cluster.lower() in known_clusters,
                f"slurmdbd knows {', '.join(known_clusters) or 'no cluster'}; the probe reads {cluster}",
                "Correct slurm.remote_cluster.",
            )
        configuration = self._commands.configuration("sacctmgr")
        if configuration.get("SLURM_VERSION", "")[:5] <= _LAST_TO_SHOW_PRIVATE_DATA:
            yield self._check_private_data("accounting rights", configuration)
        else:
            yield self._check_jobs_of_others(configuration)

    def queue_rights(self) -> CheckResult:
        """Checks PrivateData in slurm.conf, under which squeue leaves out other users' jobs."""
        return self._check_private_data("queue rights", self._commands.configuration("scontrol"))

    def job_storage(self) -> CheckResult:
        enforced = self._commands.configuration("scontrol").get("AccountingStorageEnforce", "none")
        stored = "nojobs" not in enforced.lower()
        return _result(
            "job storage",
            stored,
            f"AccountingStorageEnforce is {enforced}" + ("" if stored else ", so Slurm stores no jobs"),
            "Take nojobs out of AccountingStorageEnforce in slurm.conf, and restart slurmctld.",
        )

    def _check_private_data(self, subject: str, configuration: dict[str, str]) -> CheckResult:
        if "jobs" not in configuration.get("PrivateData", "").lower():
            return CheckResult(subject, True, "jobs are not private")
        user, allowed = _own_login(), self._may_see_all(configuration)
        return _result(
            subject,
            allowed,
            f"PrivateData has jobs, and {user} " + ("may see them all" if allowed else "sees only its own"),
            f"sacctmgr add user {user} account=ACCOUNT AdminLevel=Operator",
        )

    def _check_jobs_of_others(self, configuration: dict[str, str]) -> CheckResult:
        subject, user = "accounting rights", _own_login()
        if self._may_see_all(configuration):
            return CheckResult(subject, True, f"{user} may see all jobs")
        days = max(self._settings.backfill_days, _DAYS_IN["month"])
        if self._sees_a_job_of_another(days):
            return CheckResult(subject, True, "sacct shows the jobs of other users")
        return CheckResult(
            subject,
            False,
            f"{user} sees no job of another user in {days} days, as if slurmdbd had PrivateData=jobs",
            "Run a job if there was none. Otherwise: "
            f"sacctmgr add user {user} account=ACCOUNT AdminLevel=Operator",
        )

    def _sees_a_job_of_another(self, days: float) -> bool:
        """Searches backwards in growing periods, so that a busy cluster is asked only for one minute."""
        coordinated = ",".join(self._own_user_field("coord")).split(",")  # These show even if private.
        end = now = int(time.time())
        while end > now - days * 86_400:
            start = end - min(60 + 4 * (now - end), self._settings.window_seconds)
            selection = (f"--state=R,{','.join(END_STATES)}", f"-Suts{start}", f"-Euts{end}")
            for uid, account in self._commands.table(2, "sacct", "-aXnP", *selection, "-o", "UID,Account"):
                if uid != str(os.geteuid()) and not (account and account in coordinated):
                    return True
            end = start
        return False

    def _may_see_all(self, configuration: dict[str, str]) -> bool:
        uid = os.geteuid()
        is_slurm = uid == 0 or configuration.get("SlurmUser", "").endswith(f"({uid})")
        return is_slurm or bool({"Operator", "Administrator"} & set(self._own_user_field("admin")))

    def _own_user_field(self, name: str) -> list[str]:
        query = ("show", "user", f"name={_own_login()}", "withcoord", f"format={name}")
        return [value for (value,) in self._commands.table(1, "sacctmgr", "-nP", *query)]

    def _check_slurmdbd(self) -> Iterator[CheckResult]:
        last_minute = ("-Snow-60", "--state=CD", "-Enow")
        list(self._commands.lines("sacct", "-a", "-X", "-n", *last_minute, "-o", "JobIDRaw"))
        yield CheckResult("slurmdbd", True, "sacct answers")
        yield from self.visibility()
        configuration = self._commands.configuration("sacctmgr")
        max_range = configuration.get("MaxQueryTimeRange", "UNLIMITED")
        yield _result(
            "query range",
            not 0 < limit_seconds(max_range) < self._settings.window_seconds,
            f"MaxQueryTimeRange is {max_range}",
            f"Set slurm.window_seconds to {limit_seconds(max_range)} or less.",
        )
        purge = configuration.get("PurgeJobAfter", "NONE")
        retention = re.match(r"(\d+) *(hour|day|month)", purge)
        yield _result(
            "history",
            not retention or int(retention[1]) * _DAYS_IN[retention[2]] >= self._settings.backfill_days,
            f"PurgeJobAfter is {purge}",
            "Lower slurm.backfill_days, and import older jobs from an archive.",
        )

    def _check_slurmctld(self) -> Iterator[CheckResult]:
        configuration = self._commands.configuration("scontrol")
        yield CheckResult("slurmctld", True, f"cluster {configuration.get('ClusterName')} answers")
        yield self.queue_rights()
        yield self.job_storage()
        backlog = self._slurmctld.backlog()
        yield _result(
            "backlog",
            not backlog,
            f"{backlog} messages wait for slurmdbd",
            "Look in slurmdbd's log. Past MaxDBDMsgs, the controller discards records.",
        )
        nodes = self._slurmctld.nodes()
        yield _result(
            "nodes", bool(nodes), f"sinfo shows {len(nodes)} nodes", "Let the probe see all partitions."
        )
        tracked_tres = configuration.get("AccountingStorageTRES", "").split(",")
        gpu_node_count = sum(1 for node in nodes.values() if node.shape.gpus)
        yield _result(
            "GPU tracking",
            not gpu_node_count or "gres/gpu" in tracked_tres,
            f"{gpu_node_count} nodes have GPUs, and AccountingStorageTRES is {','.join(tracked_tres)}",
            "Add gres/gpu, and gres/gpu:TYPE for each type, to AccountingStorageTRES in slurm.conf.",
        )
        if self._settings.used_cpu_time:
            gatherer = configuration.get("JobAcctGatherType", "(null)")
            yield _result(
                "used CPU time",
                gatherer not in ("(null)", "jobacct_gather/none"),
                f"JobAcctGatherType is {gatherer}",
                "Set JobAcctGatherType=jobacct_gather/cgroup in slurm.conf, or slurm.used_cpu_time to false.",
            )
        if self._settings.hook_directory:
            prologs = [value for key, value in configuration.items() if key.startswith("PrologSlurmctld")]
            prologs = [value for value in prologs if value.startswith("/")]
            yield _result(
                "hook",
                bool(prologs),
                f"PrologSlurmctld is {', '.join(prologs) or 'not set'}",
                "Set PrologSlurmctld and EpilogSlurmctld in slurm.conf to gridtally-hook.",
            )


def _own_login() -> str:
    with suppress(KeyError):
        return pwd.getpwuid(os.geteuid()).pw_name
    return str(os.geteuid())


def _result(subject: str, ok: bool, detail: str, remedy: str) -> CheckResult:
    return CheckResult(subject, ok, detail, "" if ok else remedy)


def _unless_unavailable(subject: str, checks: Iterator[CheckResult], remedy: str) -> Iterator[CheckResult]:
    try:
        yield from checks
    except UnavailableError as error:
        yield CheckResult(subject, False, str(error), remedy)


def _check_hook_logs(folder: str) -> Iterator[CheckResult]:
    HookLogs(folder).require()
    yield CheckResult("hook logs", True, f"{folder} can be read")
