"""The Store protocol is all that the books need from a database. Every method may raise UnavailableError."""

from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple, Protocol

from msgspec import Struct

from gridtally.ledger.balances.rules import Period
from gridtally.ledger.packed_runs import PackedRun, unpack_run
from gridtally.ledger.scope import Scope
from gridtally.ledger.totals.daily import ProjectDay, Series, Spend, Sums, Touched, spending_in
from gridtally.ledger.totals.job_figures import JobOrder, Rank
from gridtally.ledger.totals.job_profiles import Profile, ProfileSums
from gridtally_probe.reading import run_key
from gridtally_probe.wire.charges_pb2 import Run

BOOKS_FORMAT = 2
"""Both stores and the backups have this format. `operations/upgrades` brings earlier books up to it."""
SOURCE = "source"
"""Every balance scans the docs of this kind. Each of them is written about once a minute."""


class Fault(NamedTuple):
    """Something that a store has derived for this day is wrong. An empty project stands for all."""

    project: str
    day: int
    detail: str


class Doc(NamedTuple):
    """A doc is a small stored document, such as a journal entry, an alert or a token."""

    id: str
    body: bytes
    tag: str = ""
    version: Hashable = None
    """A doc keeps the version that it was read with. Without one, it is written only if it is new."""


class StoredRun(Struct, frozen=True, gc=False):
    run: PackedRun
    version: Any
    """The store uses this to notice that somebody else has written the run since it was read."""


class RunWrite(Struct, frozen=True, gc=False):
    run: PackedRun
    replaces: StoredRun | None = None
    """Without this, the run is written only if its key is new."""


class Position(NamedTuple):
    """This is a run's place in the order of `search_runs`."""

    end_time: int
    key: str


def position_of(run: PackedRun | Run) -> Position:
    if isinstance(run, PackedRun):
        return Position(run.row.end_time, run.key)
    return Position(run.record.attempts[-1].end_time, run_key(run.record))


TotalKey = tuple[str | int, ...]


class Store(Protocol):
    """Every read sees every write that returned before it began."""

    def transaction(self) -> AbstractContextManager[None]:
        """Groups writes where the database can. No caller may rely on it."""

    def reading_ahead(self) -> AbstractContextManager[None]:
        """Wraps the answer to one request. The docs that it reads first may be as old as its beginning."""
        return nullcontext()

    def get(self, kind: str, ids: Collection[str]) -> dict[str, Doc]: ...

    def put(self, kind: str, docs: Sequence[Doc]) -> set[str]:
        """Writes the docs whose version is still current, and returns the ids of the others."""

    def scan(self, kind: str, tags: Collection[str] | None = None, after: str = "") -> Iterator[Doc]:
        """Yields the docs in order of id."""

    def delete(self, kind: str, ids: Collection[str]) -> None: ...

    def kinds(self) -> set[str]:
        """Returns every kind of which there is a doc."""

    def get_runs(self, keys: Collection[str]) -> dict[str, StoredRun]: ...

    def stored_keys(self, keys: Collection[str]) -> set[str]:
        """Returns those of the keys that have a run."""
        return set(self.get_runs(keys))

    def may_have_uncertain_keys(self) -> bool:
        """A store that knows cheaply that no run has an uncertain key saves the search for namesakes."""
        return True

    def put_runs(self, writes: Sequence[RunWrite]) -> set[str]:
        """Writes as `put` does, and returns the keys that it did not write. Totals may lag until `settle`."""

    def search_runs(self, scope: Scope, limit: int, after: Position | None = None) -> list[StoredRun]:
        """Returns runs by falling Position. It ignores the scope's categories, and leaves out pointers."""

    def sorted_runs(
        self, scope: Scope, order: JobOrder, limit: int, after: Rank | None = None
    ) -> list[tuple[Rank, PackedRun]]:
        """Returns the first of all runs in the scope, its categories included, by falling Rank."""

    def find_runs(self, scope: Scope, limit: int, after: Position | None = None) -> list[Run]:
        """Returns what `search_runs` does, as messages."""
        return [unpack_run(stored.run) for stored in self.search_runs(scope, limit, after)]

    def keys_of_jobs(
        self, sites: Collection[str], ids: Collection[str], first_day: int, *, only_uncertain: bool = False
    ) -> set[str]:
        """Returns the keys of the runs that have one of the ids as their job id or raw id.

        Without sites, it looks at all. `only_uncertain` asks for runs whose shape has an uncertain key.
        """

    def runs_by_key(self, after: str, limit: int) -> list[Run]:
        """Pages through all runs. A key never changes, so no run is missed while others are written."""

    def settle(self, days: Touched) -> None:
        """Makes the totals of these days show the runs written so far, whoever else is writing.

        Where a day comes with users, it may leave the lines of all others as they are.
        """

    def rebuild(self, days: Collection[ProjectDay]) -> None:
        """Does what `settle` does, but trusts nothing except the runs."""

    def keep_summaries(self) -> None:
        """Catches up on coarser copies of the totals, if the store does not write them with the totals."""
        return

    def wrong_summaries(self, first_day: int, last_day: int) -> list[Fault]:
        """Checks any coarser copies that the store keeps of the totals. `rebuild` mends them."""
        return []

    def wrong_bounds(self, runs: Sequence[PackedRun]) -> list[Fault]:
        """Checks whatever the store keeps apart from these runs to sort them. `rebuild` mends it."""
        return []

    def totals(
        self, scope: Scope, by: Sequence[str], measures: Sequence[str] = Sums._fields
    ) -> dict[TotalKey, Sums]:
        """Groups the totals by fields of DailyTotalKey, by `month`, or by `week`, whose key is its Monday.

        Only the `measures` are added up, which is quicker. Groups of zeros are left out.
        """

    def active_users(self, scope: Scope, by: Sequence[str]) -> Mapping[TotalKey, Collection[str]]:
        """Returns who ran anything in each group of `totals`. It is quicker than grouping those by user."""

    def month_stamps(self) -> dict[str, int]:
        """Returns a number for each month with totals, which is another after any change of those totals."""

    def weighted(self, scope: Scope, by: Sequence[str], weights: Sequence[float]) -> dict[TotalKey, float]:
        """Adds up charges less refunds, each times its day's weight. Every day of the scope has a weight."""

    def spending(self, scope: Scope) -> dict[str, list[Spend]]:
        """Returns each project's spending in the scope's categories and days."""
        return spending_in(self.series(scope))

    def series(self, scope: Scope) -> list[Series]:
        """Returns the spending as columns, in order of project, category and site."""

    def net(self, accounts: Sequence[tuple[str, str, Period]]) -> list[int]:
        """Returns charges less refunds for each project, category and period. It may take whole months."""

    def profiles(self, scope: Scope) -> dict[Profile, ProfileSums]:
        """Counts the finished runs of the scope's sites, clusters and days."""

    def projects(self) -> set[str]:
        """Returns at least the projects that have been charged anything."""

    def forget(self, user: str) -> None:
        """Deletes the empty totals of a user whom no run names any more."""

    def expunge(self) -> None:
        """Clears the files of all that has been replaced or deleted. It is slow."""

    def stored_format(self) -> int:
        """Returns the format of the books. Empty books have the present one."""

    def upgrade_layout(self) -> None:
        """Gives books of an earlier format the present tables or mappings. It can be repeated."""

    def drop_old_runs(self) -> None:
        """Ends the conversion of the runs. Until then, `runs_by_key` may read them in their old layout."""

    def finish_upgrade(self) -> None:
        """Records that the books have the present format."""

    def close(self) -> None: ...


def run_pages(store: Store, scope: Scope, page_size: int = 5000) -> Iterator[list[PackedRun]]:
    after = None
    while page := [stored.run for stored in store.search_runs(scope, page_size, after)]:
        yield page
        if len(page) < page_size:
            return
        after = position_of(page[-1])


def all_runs(store: Store, scope: Scope, page_size: int = 5000) -> Iterator[Run]:
    return (unpack_run(run) for page in run_pages(store, scope, page_size) for run in page)
