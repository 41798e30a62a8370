"""What the live probe needs from a scheduler."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from gridtally_probe.reading import Reading
from gridtally_probe.wire.usage_pb2 import Associations, Gap, Scheduler, Snapshot

Cursor = dict[str, Any]
"""Where a source has got to, as JSON. Empty on the first start."""


@dataclass(frozen=True)
class Harvest:
    """A bounded part of a poll. The probe stores its readings and its cursor in one transaction."""

    readings: Sequence[Reading]
    cursor: Cursor
    complete_until: int = 0
    """All usage before this time is in this harvest or an earlier one. 0: no news."""
    problems: Sequence[str] = ()
    gaps: Sequence[Gap] = ()


class Finding(NamedTuple):
    """One line of `gridtally-probe check`."""

    subject: str
    ok: bool
    detail: str
    remedy: str = ""


class Source(Protocol):
    """Methods raise UnavailableError while the scheduler does not answer."""

    @property
    def scheduler(self) -> Scheduler: ...

    def poll(self, cursor: Cursor, now: int) -> Iterator[Harvest]:
        """What is new since the cursor; repeats are fine.

        The generator is resumed only once its last harvest is on disk, and may be dropped at any one.
        """

    def period(self, start_time: int, end_time: int) -> Iterator[Reading]:
        """Every job that the scheduler still knows to have ended in the period, to reconcile."""

    def snapshot(self, now: int) -> Snapshot: ...

    def associations(self, now: int) -> Associations | None:
        """None if the scheduler keeps no list of who may use which account."""

    def check(self) -> Iterator[Finding]: ...
