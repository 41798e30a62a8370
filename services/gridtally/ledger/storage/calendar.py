"""Charges each further day of a storage reading when that day has come. Pricing itself reads no clock."""

from copy import copy
from datetime import UTC

from more_itertools import chunked

from gridtally.ledger.books import Books
from gridtally.ledger.documents import DocKind
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.scope import NOT_A_JOB, Scope
from gridtally.ledger.store import all_runs
from gridtally.values.days import day_of, start_of_day
from gridtally_probe.reading import run_key
from gridtally_probe.storage.records import CLUSTER

NEXT_DAY = DocKind("storage-day", int, lambda moment: b"%d" % moment)
"""Storage is charged for every day that begins before this moment. Books without readings have none."""


def charge_new_days(books: Books) -> None:
    """Charges the days that have begun since the last call. If there are none, it costs one read."""
    due, now = NEXT_DAY.get(books.store, "next"), books.now()
    if due is None or now < due:
        return
    charge_days_since(books, due)
    NEXT_DAY.update(books.store, "next", lambda _: next_midnight(books.policy(), now))


def next_midnight(policy: Policy, now: int) -> int:
    """Returns the first moment of a new day at any site. A site that is not known yet has the days of UTC."""
    return min(start_of_day(day_of(now, zone) + 1, zone) for zone in (UTC, *map(policy.zone, policy.zones)))


def charge_days_since(books: Books, moment: int) -> None:
    from gridtally.ledger import revising  # Most reports find no new day, and start sooner without it.

    now, policy = books.now(), books.policy()
    # Looking back a month costs little, and also reaches the runs of a worker whose clock was behind.
    scope = Scope(
        clusters=(CLUSTER,), first_day=moment // 86_400 - 31, standing=(NOT_A_JOB, "void", "set aside")
    )
    for page in chunked(all_runs(books.store, scope), 1000):
        reports = {}
        for run in page:
            today = min(day_of(now, policy.zone(run.record.site)), run.price.last_day)
            # A run of these days is settled even if unchanged, as a crash may have left its totals behind.
            is_due = today > run.today or today >= moment // 86_400 - 1
            if run.record.readings and is_due and today >= run.price.first_day:
                later = copy(run)
                later.today = today
                reports[run_key(run.record)] = [later]
        revising.update(books, reports)
