"""Defines what file readers and scheduler sources take and return."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from typing import Any, NamedTuple, Protocol

from gridtally_probe.packing import PackedRecord, unpack
from gridtally_probe.wire.usage_pb2 import Associations, Gap, Guess, Reject, Scheduler, Snapshot, UsageRecord

FORMAT_VERSION = 2
"""This is the format version of usage records, and of the batches and rejects that hold them."""
READABLE_FORMATS = range(1, FORMAT_VERSION + 1)
RECORDLESS_FORMAT = 1
"""Batches and rejects without usage records still have format 1, because format 2 did not change them."""


@dataclass(frozen=True)
class ReadOptions:
    site: str
    timezone: tzinfo
    """Times that state no zone are read in this one."""
    cluster: str | None = None
    """This name overrides the cluster's name in the data."""
    fields: tuple[str, ...] | None = None
    """These name the columns of sacct output that has no header."""
    delimiter: str | None = None
    machine_attributes: tuple[str, ...] = ()
    """These extra HTCondor machine attributes are reported, so that charging rules can match them."""
    job_attributes: tuple[str, ...] = ()
    """These extra HTCondor job attributes are reported, so that charging rules can match them."""


class NotARun(NamedTuple):
    """Stands for a job step, or a job that never held resources. It is counted but not sent."""

    reason: str


Reading = UsageRecord | NotARun | Reject
"""A reader yields exactly one reading for each row or ad, so that no job vanishes unnoticed."""

BulkReading = Reading | PackedRecord
"""A reader of large files may give a record in its packed form, which is several times quicker."""


def unpacked(readings: Iterable[BulkReading]) -> Iterator[Reading]:
    return (unpack(one.shape, one.row) if isinstance(one, PackedRecord) else one for one in readings)


def add_guesses(record: UsageRecord, guesses: Iterable[Guess]) -> None:
    """Notes in a record that some of its values were inferred, because the input did not state them."""
    record.guesses[:] = sorted({*record.guesses, *guesses})


def run_key(record: UsageRecord | Reject) -> str:
    """Returns the key that identifies a job. It is unambiguous because names with a slash are refused."""
    return f"{record.site}/{record.cluster}/{record.local_id}/{record.submit_time}"


Cursor = dict[str, Any]
"""A cursor is JSON that says how far a source has read. It is empty on the first start."""


@dataclass(frozen=True)
class PollResult:
    """Holds a limited part of one poll. The probe stores its readings and its cursor in one transaction."""

    readings: Sequence[Reading]
    cursor: Cursor
    complete_until: int = 0
    """All usage before this time is in this result or an earlier one. 0 leaves the last value standing."""
    problems: Sequence[str] = ()
    gaps: Sequence[Gap] = ()


class CheckResult(NamedTuple):
    """Holds one line of the output of `gridtally-probe check`."""

    subject: str
    ok: bool
    detail: str
    remedy: str = ""


class Source(Protocol):
    """A source is a running scheduler. Its methods raise UnavailableError if it does not answer."""

    @property
    def scheduler(self) -> Scheduler: ...

    def poll(self, cursor: Cursor, now: int) -> Iterator[PollResult]:
        """Yields what is new since the cursor, and may repeat earlier jobs.

        The caller stores each result before it asks for the next, and may stop after any of them.
        """

    def period(self, start_time: int, end_time: int) -> Iterator[Reading]:
        """Yields every job that ended in the period and that the scheduler still knows."""

    def snapshot(self, now: int) -> Snapshot: ...

    def associations(self, now: int) -> Associations | None:
        """Returns who may use which account, or None if the scheduler keeps no such list."""

    def check(self) -> Iterator[CheckResult]: ...
