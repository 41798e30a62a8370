"""Runs a site's own command at every poll, and reports what it prints as today's storage readings."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

import msgspec

from gridtally_probe.errors import InputError
from gridtally_probe.reading import CheckResult, Cursor, PollResult, Reading, ReadOptions
from gridtally_probe.runner import output_of
from gridtally_probe.storage.quotas import read_quotas
from gridtally_probe.storage.records import reading_record
from gridtally_probe.wire.usage_pb2 import SCHEDULER_STORAGE, Snapshot, UsageRecord

MAX_OUTPUT_BYTES = 64 * 2**20
MAX_PROBLEMS = 5


@dataclass(frozen=True)
class StorageSettings:
    command: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]
    """This program, with its arguments, prints what `lfs quota` or `mmrepquota -Y` does, or CSV with the
    columns project, filesystem and tib. No shell reads it."""
    timeout_seconds: Annotated[int, msgspec.Meta(ge=1, le=86_400)] = 600
    """The command is stopped after this long."""


class StorageSource:
    scheduler = SCHEDULER_STORAGE

    def __init__(self, settings: StorageSettings, options: ReadOptions) -> None:
        self._settings, self._options = settings, options

    def poll(self, cursor: Cursor, now: int) -> Iterator[PollResult]:
        today = datetime.fromtimestamp(now, self._options.timezone).date()
        records: dict[str, UsageRecord] = {}
        problems, disputed = [], set()
        try:
            for stored in read_quotas(self._output()):
                if isinstance(stored, str):
                    problems.append(stored)
                    continue
                try:
                    record = reading_record(self._options.site, stored[0], stored[1], today, stored.tib)
                except ValueError as error:
                    problems.append(str(error))
                    continue
                record.observed_time = now
                if records.setdefault(record.local_id, record) != record:
                    disputed.add(record.local_id)
                    problems.append(f"it gives two sizes for {stored.project} on {stored.filesystem}")
        except InputError as error:
            raise InputError(f"the storage command: {error}") from None
        if not records:
            problems.append("it shows no project")
        yield PollResult(
            [record for local_id, record in records.items() if local_id not in disputed],
            cursor,
            complete_until=now if records else 0,
            problems=[f"the storage command: {problem}" for problem in problems[:MAX_PROBLEMS]],
        )

    def _output(self) -> str:
        program, *arguments = self._settings.command
        content = bytearray()
        for chunk in output_of(
            program,
            arguments,
            directory=None,
            environment={name: value for name, value in os.environ.items() if name != "GRIDTALLY_TOKEN"},
            timeout_seconds=self._settings.timeout_seconds,
            verdict=lambda status, complaint: f"failed ({status}): {complaint[:300]}" if status else None,
        ):
            content += chunk
            if len(content) > MAX_OUTPUT_BYTES:
                raise InputError(f"it prints more than {MAX_OUTPUT_BYTES >> 20} MiB")
        try:
            return content.decode("utf-8-sig")
        except UnicodeError as error:
            raise InputError(f"its output is not UTF-8 text: {error}") from None

    def period(self, start_time: int, end_time: int) -> Iterator[Reading]:
        raise InputError(
            "a file system keeps no past readings; `gridtally storage --gaps` shows missing days"
        )

    def snapshot(self, now: int) -> Snapshot:
        raise InputError("a file system has no queue: set snapshot_seconds to 0")

    def associations(self, now: int) -> None:
        return None

    def check(self) -> Iterator[CheckResult]:
        [result] = self.poll({}, int(datetime.now(self._options.timezone).timestamp()))
        yield CheckResult(
            "storage", bool(result.readings), f"the command gives {len(result.readings):,} readings"
        )
        yield from (CheckResult("storage", False, problem) for problem in result.problems)
