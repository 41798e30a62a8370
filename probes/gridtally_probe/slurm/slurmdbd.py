"""What slurmdbd knows, through sacct."""

import secrets
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from gridtally_probe.errors import UnavailableError
from gridtally_probe.reading import Reading, ReadOptions
from gridtally_probe.slurm import columns
from gridtally_probe.slurm.commands import SlurmCommands
from gridtally_probe.slurm.node_shares import HookLogs
from gridtally_probe.slurm.sacct_parsable import ParsableTable
from gridtally_probe.slurm.sacct_row import RowParser
from gridtally_probe.slurm.settings import SlurmSettings
from gridtally_probe.slurm.slurmctld import NodeShapes
from gridtally_probe.slurm.values import END_STATES, milliseconds
from gridtally_probe.wire.usage_pb2 import ORIGIN_PROBE, AccountUsers, Reject, UsageRecord

_ROWS_IN_WINDOW = 10_000
"""sacct holds its whole answer in memory, at about 1.5 kB a row."""
_IDS_AT_ONCE = 190
"""From 200 on, MariaDB stops looking at its indexes and may scan the whole job table."""
_SACCT_FLAGS = ("-a", "-D", "-P", "-n", "--noconvert")


class Slurmdbd:
    def __init__(self, commands: SlurmCommands, settings: SlurmSettings, options: ReadOptions) -> None:
        self.shapes = NodeShapes()
        self._commands, self._settings, self._options = commands, settings, options
        self._logs = HookLogs(settings.hook_directory) if settings.hook_directory else None
        self._window = min(3600, settings.window_seconds)
        self._rows = 0

    def windows(self, start: int, end: int, now: int) -> Iterator[tuple[int, Iterator[Reading]]]:
        """The jobs that ended from `start` to `end`, both included: (last second, jobs) for each window."""
        while start <= end:
            last = min(end, start + self._window - 1)
            yield last, self._ended(start, last, now)
            start = last + 1

    def running(self, now: int) -> Iterator[Reading]:
        return self._ask(now, "--state=R,S")

    def by_id(self, ids: Sequence[str], since: int, now: int) -> Iterator[Reading]:
        """`since` keeps out jobs that had these ids before the ids wrapped."""
        for at in range(0, len(ids), _IDS_AT_ONCE):
            yield from self._ask(now, f"--jobs={','.join(ids[at : at + _IDS_AT_ONCE])}", f"-Suts{since}")

    def _ended(self, start: int, last: int, now: int) -> Iterator[Reading]:
        # sacct refuses an empty period. Without the states, it leaves out jobs that never became eligible.
        period = f"-Suts{min(start, last - 1)}", f"-Euts{last}"
        length = last - start + 1
        try:
            yield from self._ask(now, f"--state={','.join(END_STATES)}", *period)
        except UnavailableError:
            # The answer may have been too large.
            self._window = max(min(60, self._window), self._window // 2)
            raise
        if self._rows > _ROWS_IN_WINDOW:
            self._window = max(1, length * _ROWS_IN_WINDOW // self._rows)
        elif self._rows * 2 < _ROWS_IN_WINDOW and length >= self._window:
            self._window = min(self._window * 2, self._settings.window_seconds)

    def _ask(self, now: int, *selection: str) -> Iterator[Reading]:
        names = [*columns.BILLING_COLUMNS.split(","), *["JobName"] * self._settings.job_names, "Reservation"]
        # Users write names, and accounts where those are not enforced. None can hold this delimiter.
        delimiter = f"|{secrets.token_hex(4)}|"
        if self._logs:
            self._logs.require()
        layout = RowParser([name.lower() for name in names], delimiter, self._options)
        shape = "-X", f"--delimiter={delimiter}", "-o", ",".join(names)
        asked = max(now, int(time.time()))
        lines = self._commands.lines("sacct", *_SACCT_FLAGS, *shape, *selection)
        readings = ParsableTable(layout, "sacct", cap_overdue=False).read(lines)
        self._rows = 0
        while part := list(islice(readings, _IDS_AT_ONCE)):
            self._rows += len(part)
            for reject in (reading for reading in part if isinstance(reading, Reject)):
                # Or the same row would be a new reject at every poll.
                reject.content = reject.content.replace(delimiter.encode(), b"\x1f")
                reject.context["delimiter"] = "\x1f"
            records = [reading for reading in part if isinstance(reading, UsageRecord)]
            for record in records:
                self._complete(record, asked)
            if self._settings.used_cpu_time:
                self._add_used_time([record for record in records if record.finished])
            yield from part

    def _add_used_time(self, records: list[UsageRecord]) -> None:
        """sacct adds up only the steps that touch the period asked for, so this takes a wider one."""
        if not records:
            return
        jobs = {(record.local_id, str(record.submit_time)): record for record in records}
        ids, since = ",".join({job for job, _ in jobs}), min(record.submit_time for record in records)
        arguments = *_SACCT_FLAGS, f"--jobs={ids}", f"-Suts{since}", "-o", "JobIDRaw,Submit,TotalCPU"
        for job, submit, used in self._commands.table(3, "sacct", *arguments):
            with suppress(KeyError, ValueError):
                if millis := milliseconds(used):
                    jobs[job, submit].used_cpu_millis = millis

    def _complete(self, record: UsageRecord, asked: int) -> None:
        record.origin, record.observed_time = ORIGIN_PROBE, asked
        attempt = record.attempts[0]
        if shape := self.shapes.of(attempt.hosts):
            attempt.node_shape.CopyFrom(shape)
        if self._logs and attempt.allocated.nodes > 1:
            self._logs.add_shares(record.local_id, attempt)


ROOT_ACCOUNT = "root"
"""The top of Slurm's tree, which is no project."""


def account_users(commands: SlurmCommands, cluster: str) -> list[AccountUsers]:
    """A user of an account cannot submit to its children, so parents do not count."""
    logins: dict[str, set[str]] = defaultdict(set)
    query = ("show", "assoc", f"cluster={cluster}", "format=account,user", "WOPLimits")
    for account, login in commands.table(2, "sacctmgr", "-nP", *query):
        if login and account != ROOT_ACCOUNT:
            logins[account].add(login)
    return [AccountUsers(account=account, logins=sorted(logins[account])) for account in sorted(logins)]
