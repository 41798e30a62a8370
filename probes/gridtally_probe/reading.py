"""What every reader takes and gives."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from typing import Any, NamedTuple, Protocol

from gridtally_probe.wire.usage_pb2 import Associations, Gap, Guess, Reject, Scheduler, Snapshot, UsageRecord

FORMAT_VERSION = 2
"""Of a usage record, and so of a batch or a reject that holds any."""
READABLE_FORMATS = range(1, FORMAT_VERSION + 1)
RECORDLESS_FORMAT = 1
"""Of a heartbeat's or snapshot's batch, and of a reject that holds text. Format 2 did not change these."""


@dataclass(frozen=True)
class ReadOptions:
    site: str
    timezone: tzinfo
    """For times printed without a zone."""
    cluster: str | None = None
    """Outranks the name in the data."""
    fields: tuple[str, ...] | None = None
    """The columns of sacct output that has no header."""
    delimiter: str | None = None
    machine_attributes: tuple[str, ...] = ()
    """HTCondor: further machine attributes to report, for rules to match."""
    job_attributes: tuple[str, ...] = ()
    """HTCondor: further job attributes to report, for rules to match."""


class NotARun(NamedTuple):
    """A step, or a job that never held resources: counted, and not sent."""

    reason: str


Reading = UsageRecord | NotARun | Reject
"""A reader gives exactly one for each row or ad, so that nothing vanishes."""


def add_guesses(record: UsageRecord, guesses: Iterable[Guess]) -> None:
    record.guesses[:] = sorted({*record.guesses, *guesses})


def run_key(record: UsageRecord | Reject) -> str:
    """A job's identity. The books refuse a site, cluster or local id with a slash in it."""
    return f"{record.site}/{record.cluster}/{record.local_id}/{record.submit_time}"


Cursor = dict[str, Any]
"""Where a source has got to, as JSON. Empty on the first start."""


@dataclass(frozen=True)
class PollResult:
    """A bounded part of a poll. The probe stores its readings and its cursor in one transaction."""

    readings: Sequence[Reading]
    cursor: Cursor
    complete_until: int = 0
    """All usage before this time is in this harvest or an earlier one. 0: no news."""
    problems: Sequence[str] = ()
    gaps: Sequence[Gap] = ()


class CheckResult(NamedTuple):
    """One line of `gridtally-probe check`."""

    subject: str
    ok: bool
    detail: str
    remedy: str = ""


class Source(Protocol):
    """Methods raise UnavailableError while the scheduler does not answer."""

    @property
    def scheduler(self) -> Scheduler: ...

    def poll(self, cursor: Cursor, now: int) -> Iterator[PollResult]:
        """What is new since the cursor; repeats are fine.

        The generator is resumed only once its last harvest is on disk, and may be dropped at any one.
        """

    def period(self, start_time: int, end_time: int) -> Iterator[Reading]:
        """Every job that the scheduler still knows to have ended in the period, to reconcile."""

    def snapshot(self, now: int) -> Snapshot: ...

    def associations(self, now: int) -> Associations | None:
        """None if the scheduler keeps no list of who may use which account."""

    def check(self) -> Iterator[CheckResult]: ...
