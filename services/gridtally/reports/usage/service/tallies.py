"""Adds up the totals of one period by the dimensions of a cut.

The totals are read as coarsely as the cut allows, by month for example. Only where a project's group or
price changes within a month are that project's days of that month read one by one.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from itertools import chain
from operator import itemgetter
from typing import Any

from gridtally.ledger.books import Books
from gridtally.ledger.intake.capacity import Capacities
from gridtally.ledger.scope import Scope
from gridtally.ledger.site.site_file import DEFAULT_RULE
from gridtally.ledger.store import TotalKey
from gridtally.ledger.totals.daily import Sums, without_charges
from gridtally.reports.usage.rules.cuts import Cut, Key
from gridtally.reports.usage.rules.dimensions import CALENDAR, STORED, is_affiliation
from gridtally.reports.usage.rules.measures import MONEY, Footprint, Price, Usage, sums_needed
from gridtally.reports.usage.service import dated
from gridtally.reports.usage.service.dated import NOTHING, VARIES, Dated
from gridtally.reports.usage.service.footprints import footprints
from gridtally.values.amounts import TIB_HOURS
from gridtally.values.capacity import Capacity, total_capacity
from gridtally.values.days import days_of
from gridtally_probe.errors import InputError

ReadTotals = Callable[[Scope, Sequence[str], Sequence[str]], Mapping[TotalKey, Sums]]
"""This is `Store.totals`, or the same over all peers."""
ReadUsers = Callable[[Scope, Sequence[str]], Mapping[TotalKey, Collection[str]]]


@dataclass(slots=True)
class Cell:
    """This is what one site adds to one row."""

    sums: list[Sums] = field(default_factory=list)
    users: list[str] = field(default_factory=list)
    priced: list[tuple[Price, int]] = field(default_factory=list)
    wasted: list[tuple[Price, int]] = field(default_factory=list)
    joules: list[tuple[Footprint, int]] = field(default_factory=list)
    measured: list[tuple[int, int]] = field(default_factory=list)
    charges: list[tuple[tuple[str, str, int], int]] = field(default_factory=list)
    """These are the charges by site, category and day, to be normalised."""


@dataclass
class Tally:
    books: Books
    cut: Cut
    period: Scope
    read: ReadTotals
    shown_as: Callable[[int], int] = int
    """The days of a period before appear as the days that they are compared with."""
    by_site: bool = False
    normalising_by: Sequence[str] = ()
    read_users: ReadUsers | None = None
    """Peers cannot list the active users, so without this their totals are split by user."""

    def __post_init__(self) -> None:
        self.cells: defaultdict[Key, defaultdict[str, Cell]] = defaultdict(lambda: defaultdict(Cell))
        """Each row has a cell for each site, or one for all under the empty name."""
        self.unpriced: set[tuple[str, str]] = set()
        self.without_footprint: set[str] = set()
        self._is_first_chosen = cache(self._first_of_the_chosen)
        self.unmeasured: set[tuple[str, str]] = set()
        named = list(dict.fromkeys([*self.cut.by, *self.cut.filters]))
        self._times = [name for name in named if name in CALENDAR]
        self._affiliations = [name for name in named if is_affiliation(name)]
        self._calendar = dated.calendar(self._times, self.shown_as)
        self._capacity = cache(self._capacity_by_time)

    def add(self, scope: Scope, *, is_member: bool) -> None:
        """Whoever has only run jobs in a project learns neither its group and labels nor its prices."""
        details = {name: tuple(values) for name, values in self.cut.filters.items() if name in STORED}
        first, last = max(scope.first_day, self.period.first_day), min(scope.last_day, self.period.last_day)
        if last < first:
            return
        scope = replace(scope, first_day=first, last_day=last, details=(*details.items(),))
        policy, measures = self.books.policy(), self.cut.measures
        affiliation, price = NOTHING._replace(on=lambda day: ("",) * len(self._affiliations)), NOTHING
        if is_member and self._affiliations:
            affiliation = dated.affiliation(policy, self._affiliations)
        if is_member and {*MONEY} & {*measures}:
            from gridtally.reports.usage.service.prices import prices  # Most reports need no invoices.

            price = prices(policy)
        is_measured = dated.has_capacity(self._capacities) if "utilisation" in measures else NOTHING
        footprint = footprints(policy) if "carbon" in measures else NOTHING
        is_dated = self._times or {*MONEY, "utilisation", "carbon"} & {*measures}
        if "day" in (*self._times, *self.normalising_by):
            grain = "day"
        elif "week" in self._times:
            grain = "week"
        else:
            grain = "month" if is_dated or affiliation.days_of_change(scope.first_day, scope.last_day) else ""
        self._add(scope, grain, (self._calendar, affiliation, price, is_measured, footprint))
        is_narrowed = scope.projects or scope.users or scope.categories or self.cut.filters
        if "utilisation" in measures and not is_narrowed and {*self.cut.by} <= {*CALENDAR, "site", "cluster"}:
            self._add_idle_rows()

    @cached_property
    def _capacities(self) -> Capacities:
        return dated.capacities(self.books, self.period)

    def _add_idle_rows(self) -> None:
        """A cluster or a day without any job has a row too, since its utilisation is known to be zero."""
        row_key = _getter([[*self._times, "site", "cluster"].index(name) for name in self.cut.by])
        for day, places in self._capacities.days.items():
            for place in places:
                self.cells[row_key(self._calendar.on(day) + place)].setdefault(
                    place[0] * self.by_site, Cell()
                )

    def _split(self, facts: Iterable[Dated]) -> list[str]:
        cut = self.cut
        names = [
            *(name for name in cut.by if name in STORED),
            *(name for fact in facts for name in fact.dimensions),
            *(["secondary"] if not cut.shows_charges else []),
            *(["site", "category"] if self.period.categories and not cut.shows_charges else []),
            *(["user"] if "users" in cut.measures and not self.read_users else []),
            *(["site"] if self.by_site else []),
            *(name for name in self.normalising_by if name in STORED),
        ]
        return list(dict.fromkeys(names))

    def _add(self, scope: Scope, grain: str, facts: Sequence[Dated]) -> None:
        split = self._split(facts)
        by = [*split, grain] if grain else split
        with_charges = self.cut.shows_charges or bool(self.normalising_by)
        totals = self.read(scope, by, sums_needed(self.cut.measures, with_charges=with_charges))
        lists_users = "users" in self.cut.measures and "user" not in split
        users = self.read_users(scope, by) if self.read_users and lists_users else {}
        days_in = cache(partial(_days_in, scope, grain))
        inputs = _getter([split.index(name) for fact in facts for name in fact.dimensions])

        over = [cache(fact.over) for fact in facts]

        @cache
        def facts_of(time: Any, values: tuple[Any, ...]) -> tuple[Any, ...] | None:
            remaining, known = iter(values), []
            for fact, value_over in zip(facts, over, strict=True):
                known.append(value_over(*days_in(time), tuple([next(remaining) for _ in fact.dimensions])))
            return None if VARIES in known else (known[0] + known[1], *known[2:], days_in(time)[0])

        project_of = itemgetter(split.index("project")) if "project" in split else lambda key: None
        lines = [(key, facts_of(key[-1] if grain else "", inputs(key)), sums) for key, sums in totals.items()]
        changing: defaultdict[Any, set[Any]] = defaultdict(set)
        for key, known, _ in lines:
            if not known:
                changing[key[-1]].add(project_of(key))
        if changing:
            lines = [line for line in lines if project_of(line[0]) not in changing.get(line[0][-1], ())]
        self._count(split, lines, users)
        for time, projects in changing.items():
            first, last = days_in(time)
            narrowed = scope.projects if None in projects else tuple(sorted(projects))
            self._add(replace(scope, first_day=first, last_day=last, projects=narrowed), "day", facts)

    def _count(
        self,
        split: list[str],
        lines: Iterable[tuple[Any, Any, Sums]],
        users: Mapping[TotalKey, Collection[str]],
    ) -> None:
        cut, names = self.cut, [*self._times, *self._affiliations, *split]
        row_key = _getter([names.index(name) for name in cut.by])
        filters = [(names.index(name), values) for name, values in cut.filters.items() if name not in STORED]
        site, cluster, category, user, secondary = (
            split.index(name) if name in split else -1
            for name in ("site", "cluster", "category", "user", "secondary")
        )
        wants_cost = any(name in cut.measures for name in MONEY)
        wants_users, wants_load = "users" in cut.measures, "utilisation" in cut.measures
        for key, (derived, price, is_measured, footprint, day), sums in lines:
            values = derived + key
            if filters and not all(values[place] in wanted for place, wanted in filters):
                continue
            # A job that is charged to several categories counts in each of them, and once overall.
            counts = cut.shows_charges or not key[secondary]
            if not counts and self.period.categories and (sums.runs or sums.cpu_seconds or sums.gpu_seconds):
                counts = self._is_first_chosen(key[site], key[category])
            if not (counts or wants_cost or self.normalising_by):
                continue
            cell = self.cells[row_key(values)][key[site] if self.by_site else ""]
            if price:
                cell.priced.append((price, sums.charged_millis - sums.refunded_millis))
                cell.wasted.append((price, sums.wasted_millis))
            elif wants_cost and sums.charged_millis != sums.refunded_millis:
                self.unpriced.add((key[site], key[category]) if min(site, category) >= 0 else ("", ""))
            if self.normalising_by:
                cell.charges.append(((key[site], key[category], day), sums.charged_millis))
            if not counts:
                continue
            cell.sums.append(sums)
            if footprint and sums.energy_joules:
                cell.joules.append((footprint, sums.energy_joules))
                if None in footprint:
                    self.without_footprint.add(key[site])
            if user < 0:
                cell.users += users.get(key, ())
            elif wants_users and key[user] and (sums.runs or sums.cpu_seconds or sums.gpu_seconds):
                cell.users.append(key[user])
            if is_measured:
                cell.measured.append((sums.cpu_seconds, sums.gpu_seconds))
            elif wants_load and (sums.cpu_seconds or sums.gpu_seconds):
                self.unmeasured.add((key[site], key[cluster]))

    def _first_of_the_chosen(self, site: str, category: str) -> bool:
        """Says whether the jobs that have this as a further category have none of the chosen ones before it.

        The totals do not show which categories a job had together, but its site's rules limit them.
        """
        policy, chosen = self.books.policy(), set(self.period.categories)
        rules = [] if self.by_site else policy.site(site).rules or [DEFAULT_RULE]
        orders = [list(rule.charge) for rule in rules if category in rule.charge]
        before = {name for order in orders for name in order[: order.index(category)]}
        before = before or {name for name, unit in policy.units.items() if unit != TIB_HOURS} - {category}
        if before & chosen and before - chosen:
            raise InputError(
                f"jobs of {category} may be of {min(before & chosen)} too, or of {min(before - chosen)}, "
                "so they cannot be counted once: group by category, or choose that category too"
            )
        return not before & chosen

    def cells_of(self, keys: Collection[Key], site: str | None) -> list[Cell]:
        rows = [self.cells[key] for key in keys if key in self.cells]
        return [cell for row in rows for name, cell in row.items() if site in (None, name)]

    def usage(self, keys: Collection[Key], site: str | None = None) -> Usage:
        """Returns the sum of some rows, at one site or at all."""
        cells = self.cells_of(keys, site)
        lines = [sums for cell in cells for sums in cell.sums]
        sums = lines[0] if len(lines) == 1 else Sums(*map(sum, zip(*lines, strict=True)))
        sums = sums if self.cut.shows_charges else without_charges(sums)
        if not self.cut.measures:
            return _NO_USAGE._replace(sums=sums)
        measured = total_capacity(Capacity(*used) for cell in cells for used in cell.measured)
        capacity = self._capacity_of(keys, site) if "utilisation" in self.cut.measures else Capacity()
        return Usage(
            sums,
            {user for cell in cells for user in cell.users},
            _added_up(cell.priced for cell in cells),
            measured,
            capacity,
            _added_up(cell.wasted for cell in cells),
            _added_up(cell.joules for cell in cells),
        )

    def _capacity_of(self, keys: Collection[Key], site: str | None) -> Capacity:
        """Rows that differ only in project or the like share one capacity, which counts once."""
        rows = (dict(zip(self.cut.by, key, strict=True)) for key in keys)
        places = {
            (row.get("site", site), row.get("cluster"), tuple(map(row.get, self._times))) for row in rows
        }
        return total_capacity(self._capacity(*where).get(time, Capacity()) for *where, time in places)

    def _capacity_by_time(self, site: str | None, cluster: str | None) -> dict[Any, Capacity]:
        by_time: defaultdict[Any, list[Capacity]] = defaultdict(list)
        for day, capacity in self._capacities.by_day(site, cluster).items():
            times: Any = self._calendar.on(day)
            named = list(zip(self._times, times, strict=True))
            if all(text in self.cut.filters.get(name, [text]) for name, text in named):
                by_time[tuple(text if name in self.cut.by else None for name, text in named)].append(capacity)
        return {time: total_capacity(parts) for time, parts in by_time.items()}


_NO_USAGE = Usage(Sums(), set(), Counter(), Capacity(), Capacity(), Counter(), Counter())


def _added_up(lists: Iterable[list[tuple[Any, int]]]) -> Counter[Any]:
    totals: Counter[Any] = Counter()
    for key, amount in chain.from_iterable(lists):
        totals[key] += amount
    return totals


def _days_in(scope: Scope, grain: str, time: Any) -> tuple[int, int]:
    """Returns the first and the last day that a line of the totals covers."""
    if not grain:
        return scope.first_day, scope.first_day
    days = days_of(time) if grain == "month" else range(time, time + (7 if grain == "week" else 1))
    return max(days[0], scope.first_day), min(days[-1], scope.last_day)


def _getter(places: Sequence[int]) -> Callable[[Any], tuple[Any, ...]]:
    """Unlike a plain itemgetter, this always gives a tuple."""
    if len(places) > 1:
        return itemgetter(*places)
    return itemgetter(slice(places[0], places[0] + 1) if places else slice(0))
