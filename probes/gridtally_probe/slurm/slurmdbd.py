"""Asks slurmdbd for jobs through sacct, and for associations through sacctmgr."""

import secrets
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

from gridtally_probe.errors import UnavailableError
from gridtally_probe.reading import Reading, ReadOptions, unpacked
from gridtally_probe.slurm import columns, measurements
from gridtally_probe.slurm.commands import SlurmCommands
from gridtally_probe.slurm.node_shares import HookLogs
from gridtally_probe.slurm.sacct_parsable import ParsableTable
from gridtally_probe.slurm.sacct_row import RowParser
from gridtally_probe.slurm.settings import SlurmSettings
from gridtally_probe.slurm.slurmctld import NodeShapes
from gridtally_probe.slurm.values import END_STATES
from gridtally_probe.wire.usage_pb2 import ORIGIN_PROBE, AccountUsers, Reject, UsageRecord

_ROWS_IN_WINDOW = 10_000
"""A query aims at this many rows, because sacct holds its whole answer in memory (1.5 kB a row)."""
_IDS_AT_ONCE = 190
"""With 200 ids or more in a query, MariaDB stops using its indexes and may scan the whole job table."""
_SACCT_FLAGS = ("-a", "-D", "-P", "-n", "--noconvert")


class Slurmdbd:
    def __init__(self, commands: SlurmCommands, settings: SlurmSettings, options: ReadOptions) -> None:
        self.shapes = NodeShapes()
        self._commands, self._settings, self._options = commands, settings, options
        self._hook_logs = HookLogs(settings.hook_directory) if settings.hook_directory else None
        self._window_seconds = min(3600, settings.window_seconds)
        self._row_count = 0

    def windows(self, start: int, end: int, now: int) -> Iterator[tuple[int, Iterator[Reading]]]:
        """Yields each window's last second and ended jobs, from `start` to `end` inclusive."""
        while start <= end:
            window_end = min(end, start + self._window_seconds - 1)
            yield window_end, self._jobs_ended_in(start, window_end, now)
            start = window_end + 1

    def running(self, now: int) -> Iterator[Reading]:
        return self._query_jobs(now, "--state=R,S")

    def by_id(self, ids: Sequence[str], since: int, now: int) -> Iterator[Reading]:
        """Yields the jobs with these ids. `since` excludes older jobs from before the ids wrapped around."""
        for offset in range(0, len(ids), _IDS_AT_ONCE):
            id_list = ",".join(ids[offset : offset + _IDS_AT_ONCE])
            yield from self._query_jobs(now, f"--jobs={id_list}", f"-Suts{since}")

    def _jobs_ended_in(self, start: int, end: int, now: int) -> Iterator[Reading]:
        # sacct refuses an empty period. Without the states, it leaves out jobs that never became eligible.
        period = f"-Suts{min(start, end - 1)}", f"-Euts{end}"
        length = end - start + 1
        try:
            yield from self._query_jobs(now, f"--state={','.join(END_STATES)}", *period)
        except UnavailableError:
            # The answer may have been too large.
            self._window_seconds = max(min(60, self._window_seconds), self._window_seconds // 2)
            raise
        if self._row_count > _ROWS_IN_WINDOW:
            self._window_seconds = max(1, length * _ROWS_IN_WINDOW // self._row_count)
        elif self._row_count * 2 < _ROWS_IN_WINDOW and length >= self._window_seconds:
            self._window_seconds = min(self._window_seconds * 2, self._settings.window_seconds)

    def _query_jobs(self, now: int, *selection: str) -> Iterator[Reading]:
        optional = ["JobName"] if self._settings.job_names else []
        column_names = [*columns.BILLING_COLUMNS.split(","), *optional, "Reservation"]
        # Users choose job names, and sometimes accounts. A random delimiter cannot occur in them.
        delimiter = f"|{secrets.token_hex(4)}|"
        if self._hook_logs:
            self._hook_logs.require()
        parser = RowParser([name.lower() for name in column_names], delimiter, self._options)
        output_flags = "-X", f"--delimiter={delimiter}", "-o", ",".join(column_names)
        query_time = max(now, int(time.time()))
        lines = self._commands.lines("sacct", *_SACCT_FLAGS, *output_flags, *selection)
        readings = unpacked(ParsableTable(parser, "sacct", cap_overdue=False).read(lines))
        self._row_count = 0
        while chunk := list(islice(readings, _IDS_AT_ONCE)):
            self._row_count += len(chunk)
            for reject in (reading for reading in chunk if isinstance(reading, Reject)):
                # With the random delimiter left in, the same row would be a new reject at every poll.
                reject.content = reject.content.replace(delimiter.encode(), b"\x1f")
                reject.context["delimiter"] = "\x1f"
            records = [reading for reading in chunk if isinstance(reading, UsageRecord)]
            for record in records:
                self._add_node_details(record, query_time)
            if self._settings.used_cpu_time:
                self._add_use([record for record in records if record.finished])
            yield from chunk

    def _add_use(self, records: list[UsageRecord]) -> None:
        """Adds what the jobs used, from a second query, since sacct shows only the steps within a period."""
        if not records:
            return
        jobs = {(record.local_id, str(record.submit_time)): record for record in records}
        ids, since = ",".join({job for job, _ in jobs}), min(record.submit_time for record in records)
        names = f"JobIDRaw,Submit,ElapsedRaw,NNodes,{columns.USAGE_COLUMNS}"
        rows = self._commands.table(7, "sacct", *_SACCT_FLAGS, f"--jobs={ids}", f"-Suts{since}", "-o", names)
        uses: dict[tuple[str, str], list[measurements.Use]] = {}
        of_job: list[measurements.Use] = []
        for job, submit, elapsed, nodes, total_cpu, used, energy in rows:
            if "." not in job:
                of_job = uses[job, submit] = []
            of_job.append(measurements.read_use((total_cpu, "", used, "", energy, elapsed, "", nodes, "")))
        for key in jobs.keys() & uses.keys():
            jobs[key].CopyFrom(measurements.record_with_use(jobs[key], uses[key][0], uses[key][1:]))

    def _add_node_details(self, record: UsageRecord, query_time: int) -> None:
        record.origin, record.observed_time = ORIGIN_PROBE, query_time
        attempt = record.attempts[0]
        if shape := self.shapes.common_shape(attempt.hosts):
            attempt.node_shape.CopyFrom(shape)
        if self._hook_logs and attempt.allocated.nodes > 1:
            self._hook_logs.add_shares(record.local_id, attempt)


ROOT_ACCOUNT = "root"
"""The top account of Slurm's tree is not a project."""


def account_users(commands: SlurmCommands, cluster: str) -> list[AccountUsers]:
    """Lists the users of each account. A parent account's users cannot submit to its children."""
    logins: dict[str, set[str]] = defaultdict(set)
    query = ("show", "assoc", f"cluster={cluster}", "format=account,user", "WOPLimits")
    for account, login in commands.table(2, "sacctmgr", "-nP", *query):
        if login and account != ROOT_ACCOUNT:
            logins[account].add(login)
    return [AccountUsers(account=account, logins=sorted(logins[account])) for account in sorted(logins)]
