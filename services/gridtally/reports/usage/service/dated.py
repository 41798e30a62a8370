"""What a line of the totals does not store, because it follows from its day: its group or its price, say."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple

from gridtally.ledger.books import Books
from gridtally.ledger.intake.capacity import MAX_SILENT_DAYS, Capacities
from gridtally.ledger.intake.heartbeats import source_states
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.scope import Scope
from gridtally.reports.usage.rules.dimensions import CALENDAR, LABEL

VARIES = object()


class Dated(NamedTuple):
    dimensions: tuple[str, ...]
    """The value depends on these stored dimensions, besides the day."""
    on: Callable[..., Any]
    """This takes a day and the values of those dimensions."""
    days_of_change: Callable[[int, int], Iterable[int]]
    """Given a first and a last day, this names the later ones on which any value may be another."""

    def over(self, first_day: int, last_day: int, values: Sequence[Any]) -> Any:
        """Returns the value that holds on all of these days, or VARIES."""
        value = self.on(first_day, *values)
        changes = self.days_of_change(first_day, last_day) if last_day > first_day else ()
        return VARIES if any(self.on(day, *values) != value for day in changes) else value


NOTHING = Dated((), lambda day: None, lambda first, last: ())


def between(days: Sequence[int], first_day: int, last_day: int) -> Sequence[int]:
    return days[bisect_right(days, first_day) : bisect_right(days, last_day)]


def calendar(names: Sequence[str], shown_as: Callable[[int], int]) -> Dated:
    return Dated(
        (), lambda day: tuple([CALENDAR[name](shown_as(day)) for name in names]), lambda first, last: [last]
    )


def payer_dimensions(policy: Policy) -> tuple[str, ...]:
    """Usage has its user's group if its project has none, so most centres need no split by user."""
    users_have_groups = any(user.group for user in policy.registry.users.values()) or any(
        subject.startswith("users/") for subject in policy.affiliations.replaced
    )
    return ("project", "user") if users_have_groups else ("project",)


def affiliation(policy: Policy, names: Sequence[str]) -> Dated:
    affiliations = policy.affiliations

    @cache
    def since(day: int, project: str, login: str) -> tuple[str, ...]:
        known = affiliations.on(project, day, login)
        return tuple(
            known.labels.get(name[len(LABEL) :], "") if name.startswith(LABEL) else getattr(known, name)
            for name in names
        )

    changes = [0, *affiliations.days_of_change]
    return Dated(
        payer_dimensions(policy),
        lambda day, project, login="": since(changes[bisect_right(changes, day) - 1], project, login),
        lambda first, last: between(changes, first, last),
    )


def capacities(books: Books, scope: Scope) -> Capacities:
    """A stale probe's cluster counts as far as its usage is known, from that probe or from an import."""
    known_until = {}
    for beat in (source.heartbeat for source in source_states(books) if source.state in ("silent", "behind")):
        until = beat.complete_until or beat.sent_time
        first, last = until // 86_400 - 1, beat.sent_time // 86_400 + MAX_SILENT_DAYS + 1
        later = books.store.search_runs(
            Scope((beat.site,), (beat.cluster,), first_day=first, last_day=last), 1
        )
        known_until[beat.site, beat.cluster] = min(
            max([until, *(stored.run.row.end_time for stored in later)]), books.now()
        )
    return Capacities(books, scope, known_until)


def has_capacity(known: Capacities) -> Dated:
    return Dated(("site", "cluster", "kind"), known.covers, lambda first, last: range(first + 1, last + 1))
