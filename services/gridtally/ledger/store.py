"""What the books need from a database. Every method may raise UnavailableError."""

from collections.abc import Collection, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from gridtally.ledger.balances.rules import Period
from gridtally.ledger.scope import Scope
from gridtally.ledger.totals.daily import ProjectDay, Series, Spend, Sums, Touched
from gridtally.ledger.totals.job_profiles import Profile, ProfileSums
from gridtally_probe.reading import run_key
from gridtally_probe.wire.charges_pb2 import Run

BOOKS_FORMAT = 2
"""Of both stores, and of backups. `upgrade_steps.py` leads here from every released one."""
SOURCE = "source"
"""The one kind of doc that every balance scans. Each is written about once a minute."""


class Doc(NamedTuple):
    """A small record of some kind: a journal entry, an alert, a token."""

    id: str
    body: bytes
    tag: str = ""
    version: Hashable = None
    """As read. None: write it only if it is absent."""


class StoredRun(NamedTuple):
    run: Run
    version: Hashable


class RunWrite(NamedTuple):
    key: str
    run: Run
    replaces: StoredRun | None


class Position(NamedTuple):
    """A run's place in the order of `find_runs`."""

    end_time: int
    key: str


def position_of(run: Run) -> Position:
    return Position(run.record.attempts[-1].end_time, run_key(run.record))


TotalKey = tuple[str | int, ...]


class Store(Protocol):
    """Every read sees every write that returned before it began."""

    def transaction(self) -> AbstractContextManager[None]:
        """Groups writes where the database can. Nothing may rely on it."""

    def get(self, kind: str, ids: Collection[str]) -> dict[str, Doc]: ...

    def put(self, kind: str, docs: Sequence[Doc]) -> set[str]:
        """Compare-and-set. Returns the ids that were not written because their version had changed."""

    def scan(self, kind: str, tags: Collection[str] | None = None, after: str = "") -> Iterator[Doc]:
        """In order of id."""

    def delete(self, kind: str, ids: Collection[str]) -> None: ...

    def kinds(self) -> set[str]:
        """Of the docs that are held."""

    def get_runs(self, keys: Collection[str]) -> dict[str, StoredRun]: ...

    def put_runs(self, writes: Sequence[RunWrite]) -> set[str]:
        """Compare-and-set, as `put`. Totals may lag until `settle`."""

    def find_runs(self, scope: Scope, limit: int, after: Position | None = None) -> list[Run]:
        """By falling Position. The scope's categories are not applied, and pointers are left out."""

    def keys_of_jobs(self, sites: Collection[str], ids: Collection[str], first_day: int) -> set[str]:
        """The keys of the runs at these sites that have one of the ids as their job id or raw id.

        It may leave out those that ended before `first_day`.
        """

    def runs_by_key(self, after: str, limit: int) -> list[Run]:
        """A key never changes, so paging misses no run however the runs change meanwhile."""

    def settle(self, days: Touched) -> None:
        """Makes the totals of these days show the runs written so far, whoever else is writing.

        Where a day comes with users, it may leave the lines of all others as they are.
        """

    def rebuild(self, days: Collection[ProjectDay]) -> None:
        """As `settle`, but trusts nothing except the runs."""

    def totals(self, scope: Scope, by: Sequence[str]) -> dict[TotalKey, Sums]:
        """By fields of Line, or `month`. Sums that are all zero are left out."""

    def weighted(self, scope: Scope, by: Sequence[str], weights: Sequence[float]) -> dict[TotalKey, float]:
        """Charges less refunds, each times the weight of its day. There is one for each day of the scope."""

    def spending(self, scope: Scope) -> dict[str, list[Spend]]:
        """For the scope's projects, categories and days, by project, in order of day, site and category."""

    def series(self, scope: Scope) -> list[Series]:
        """The same as columns, in order of project, category and site."""

    def net(self, accounts: Sequence[tuple[str, str, Period]]) -> list[int]:
        """Charges less refunds for each (project, category, period), which it may widen to whole months."""

    def profiles(self, scope: Scope) -> dict[Profile, ProfileSums]:
        """For the scope's sites, clusters and days."""

    def projects(self) -> set[str]:
        """At least those that have been charged anything."""

    def forget(self, user: str) -> None:
        """Clears what is left of a user whom no run names any more: empty totals."""

    def expunge(self) -> None:
        """Clears the files of all that has been replaced or deleted. It is slow."""

    def stored_format(self) -> int:
        """That of the books as they are. Empty books have the present one, and a later one is refused."""

    def upgrade_layout(self) -> None:
        """Gives books of an earlier format the present tables or mappings. It can be repeated."""

    def finish_upgrade(self) -> None:
        """Records that the books have the present format."""

    def close(self) -> None: ...


def all_runs(store: Store, scope: Scope, page_size: int = 5000) -> Iterator[Run]:
    after = None
    while page := store.find_runs(scope, page_size, after):
        yield from page
        if len(page) < page_size:
            return
        after = position_of(page[-1])
