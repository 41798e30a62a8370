"""What a line of the totals does not store, because it follows from its day: its group or its price, say."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

from gridtally.ledger.books import Books
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.scope import Scope
from gridtally.reports.usage.rules.dimensions import CALENDAR, LABEL
from gridtally.values.capacity import Capacity, total_capacity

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


class Capacities:
    """Knows what the clusters offered. It reads no usage, so it tells nobody of another's project."""

    def __init__(self, books: Books, scope: Scope) -> None:
        self._books, self._scope = books, scope
        self.by_day = cache(self._by_day)

    def _by_day(self, site: str | None, cluster: str | None) -> dict[int, Capacity]:
        """None stands for all sites, or all clusters, of the scope."""
        from gridtally.ledger.intake.capacity import daily_owned_capacity  # Most reports need none.

        scope = replace(
            self._scope,
            sites=self._scope.sites if site is None else (site,),
            clusters=self._scope.clusters if cluster is None else (cluster,),
        )
        owned = daily_owned_capacity(self._books, scope)
        return {day: total_capacity(parts.values()) for day, parts in owned.items()}

    def is_known(self) -> Dated:
        return Dated(
            ("site", "cluster"),
            lambda day, site, cluster: day in self.by_day(site, cluster),
            lambda first, last: range(first + 1, last + 1),
        )
