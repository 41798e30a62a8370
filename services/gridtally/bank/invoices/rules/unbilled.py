"""Works out what is still to bill for one month's usage: its totals, less what closings have billed."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from decimal import Decimal
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from gridtally.bank.invoices.rules.lines import ADJUSTMENT, MANUAL, PRICE_CORRECTION, USAGE, bookings_of
from gridtally.bank.invoices.rules.prices import Payer, Prices, days_of_change, price_on
from gridtally.ledger.journal.closed_month import Booking, InvoiceMonth, Item, PricesCorrected
from gridtally.ledger.journal.entries import Entry, ManualCharge
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.totals.daily import Sums
from gridtally.values.days import days_of
from gridtally.values.money import cost, decimals_of, rounded

SPLIT = ("site", "project", "category", "user", "kind")
Totals = Callable[[int, int], Mapping[tuple[str, ...], Sums]]
"""A Totals function returns the sums from a first day to a last, keyed by the SPLIT dimensions."""


class Source(NamedTuple):
    site: str
    project: str
    category: str
    user: str
    kind: str
    entry: int = 0


class Terms(NamedTuple):
    payer: Payer
    currency: str
    price: str


Hours = dict[tuple[Source, Terms], list[int]]
"""Each value is the charged millis, the refunded millis, the first day, and the day after the last."""


class MonthToBill:
    def __init__(self, policy: Policy, month: str, booked: Sequence[tuple[Entry, InvoiceMonth]]) -> None:
        """The month is open if nothing is `booked`."""
        self._policy, self._month, self._booked = policy, month, booked
        self._billed = [booking for _, sheet in booked for booking in bookings_of(sheet)]
        self._frozen_payers: defaultdict[Source, list[Booking]] = defaultdict(list)
        for booking in self._billed:
            self._frozen_payers[_source(booking)].append(booking)
        self._first_prices = {
            (site.site, category): Prices.of(site, category, month)
            for site in policy.sites.values()
            for category in site.all_categories
        }
        for listed in (listed for _, sheet in reversed(booked) for listed in sheet.prices):
            self._first_prices[listed.site, listed.category] = Prices.read(listed, month)
        self._versions = cache(self._price_versions)
        self._price = cache(self._find_price)

    def _price_versions(self, site: str, category: str, as_billed: bool) -> list[Prices]:
        """Returns the prices that were frozen first, and then their corrections."""
        month = self._month
        first = self._first_prices.setdefault(
            (site, category), Prices.of(self._policy.site(site), category, month)
        )
        return [first] + [
            Prices.read(listed, month)
            for entry, correction in self._policy.entries_of(PricesCorrected)
            for listed in correction.prices.get(month, ())
            if (listed.site, listed.category) == (site, category)
            and (not as_billed or entry.number < self._booked[-1][0].number)
        ]

    def _find_price(
        self, site: str, category: str, project: str, payer: Payer, day: int, as_billed: bool
    ) -> Terms:
        return Terms(payer, *price_on(self._versions(site, category, as_billed), project, payer, day))

    def terms(self, source: Source, day: int) -> Terms:
        return self._price(source.site, source.category, source.project, self._payer(source, day), day, False)

    def _payer(self, source: Source, day: int) -> Payer:
        """A correction goes to whoever was billed, wherever the project belongs today."""
        for booking in self._frozen_payers.get(source, ()):
            if booking.item.since <= day < booking.until:
                return _terms(booking).payer
        return Payer.of(self._policy.affiliations.on(source.project, day, source.user))

    def sheet(self, totals: Totals, projects: Collection[str]) -> InvoiceMonth | None:
        """Returns None if a closed month needs no correction. `totals` must cover just the `projects`."""
        billed = [booking for booking in self._billed if not projects or booking.item.project in projects]
        as_billed: Hours = {}
        at_old_prices: Hours = {}
        at_new_prices: Hours = {}
        for booking in billed:
            figures = [booking.charged_millis, booking.refunded_millis, booking.item.since, booking.until]
            _add(as_billed, (_source(booking), _terms(booking)), figures)
        for source, figures in self._usage(totals, projects):
            day = figures[2]
            asked = (source.site, source.category, source.project, self._payer(source, day), day)
            _add(at_old_prices, (source, self._price(*asked, True)), figures)
            if self._booked:
                _add(at_new_prices, (source, self._price(*asked, False)), figures)
        changes = _differences(as_billed, at_old_prices, ADJUSTMENT if self._booked else USAGE)
        # Format 1 rounded each invoice's changes on their own, and its months stay that way.
        is_format_1 = self._booked and self._booked[0][0].format_version == 1
        bookings = list(_with_amounts(changes, [] if is_format_1 else billed))
        if self._booked:
            corrections = _differences(at_old_prices, at_new_prices, PRICE_CORRECTION)
            bookings += _with_amounts(corrections, [*billed, *bookings])
        bookings += self._manual_money(projects)
        if self._booked and not bookings:
            return None
        prices = tuple(prices.stored(*key) for key, prices in sorted(self._first_prices.items()))
        return InvoiceMonth(month=self._month, bill_by=self._bill_by(), prices=prices).with_bookings(bookings)

    def _bill_by(self) -> dict[str, str]:
        if self._booked:
            return self._booked[0][1].bill_by
        sites = self._policy.sites.values()
        return {site.site: site.invoicing.bill_by for site in sites if site.invoicing.bill_by != "project"}

    def _usage(self, totals: Totals, projects: Collection[str]) -> Iterator[tuple[Source, list[int]]]:
        """Yields the usage of each part of the month in which no price or affiliation changes."""
        days = days_of(self._month)
        cuts = days_of_change(
            prices for key in list(self._first_prices) for prices in self._versions(*key, False)
        )
        cuts.update(self._policy.affiliations.days_of_change)
        cuts.update(
            day
            for booking in self._billed
            if not booking.entry
            for day in (booking.item.since, booking.until)
        )
        for since, until in pairwise(sorted({days.start, days.stop, *filter(days.__contains__, cuts)})):
            for (site, project, category, user, kind), sums in totals(since, until - 1).items():
                if kind != MANUAL:
                    yield (
                        Source(site, project, category, user, kind),
                        [sums.charged_millis, sums.refunded_millis, since, until],
                    )
        # The totals have the manual hours too, but only the journal tells one from another.
        for number, charge in manual_charges(self._policy, self._month, projects):
            if charge.millis:
                source = Source(charge.site, charge.project, charge.category, "", MANUAL, number)
                yield source, [max(charge.millis, 0), max(-charge.millis, 0), charge.day, charge.day + 1]

    def _manual_money(self, projects: Collection[str]) -> Iterator[Booking]:
        billed = {booking.entry for booking in self._billed}
        for number, charge in manual_charges(self._policy, self._month, projects):
            if charge.amount and number not in billed:
                payer = Payer.of(self._policy.affiliations.on(charge.project, charge.day))
                item = Item(charge.site, charge.project, charge.category, charge.day, "", MANUAL)
                yield Booking(
                    item,
                    payer.group,
                    payer.experiment,
                    0,
                    0,
                    charge.day + 1,
                    payer.labels,
                    charge.currency,
                    amount=f"{charge.amount:f}",
                    type=MANUAL,
                    entry=number,
                )


def manual_charges(
    policy: Policy, month: str, projects: Collection[str] = ()
) -> Iterator[tuple[int, ManualCharge]]:
    """Yields each manual charge of the month with its journal number, and under its project's name today."""
    days = days_of(month)
    for entry, charge in policy.entries_of(ManualCharge):
        if charge.day in days:
            project = policy.membership.renamed(charge.project, charge.on)
            if not projects or project in projects:
                yield entry.number, charge.model_copy(update={"project": project})


def _source(booking: Booking) -> Source:
    site, project, category, _, user, kind = booking.item
    return Source(site, project, category, user, kind, booking.entry)


def _terms(booking: Booking) -> Terms:
    return Terms(Payer(booking.group, booking.experiment, booking.labels), booking.currency, booking.price)


def _add(hours: Hours, key: tuple[Source, Terms], figures: list[int]) -> None:
    if known := hours.get(key):
        charged, refunded, since, until = figures
        figures = [known[0] + charged, known[1] + refunded, min(known[2], since), max(known[3], until)]
    hours[key] = figures


def _differences(before: Hours, after: Hours, line_type: str) -> list[Booking]:
    bookings = []
    for key in before.keys() | after.keys():
        (site, project, category, user, kind, entry), (payer, currency, price) = key
        old, new = before.get(key, (0, 0)), after.get(key, (0, 0))
        charged, refunded = new[0] - old[0], new[1] - old[1]
        if charged or refunded:
            _, _, since, until = after.get(key) or before[key]
            bookings.append(
                Booking(
                    Item(site, project, category, since, user, kind),
                    payer.group,
                    payer.experiment,
                    charged,
                    refunded,
                    until,
                    payer.labels,
                    currency,
                    price,
                    "",
                    MANUAL if entry and line_type != PRICE_CORRECTION else line_type,
                    entry,
                )
            )
    return sorted(bookings)


def _with_amounts(bookings: Sequence[Booking], billed: Sequence[Booking]) -> Iterator[Booking]:
    """Gives each booking what brings the money billed up to all its project's hours at that price.

    Those hours are thus rounded once, however many users and invoices they are spread over.
    """
    millis: Counter[object] = Counter()
    money: defaultdict[object, Decimal] = defaultdict(Decimal)
    for booking in billed:
        if booking.price:
            millis[key := _rounded_together(booking)] += booking.charged_millis - booking.refunded_millis
            money[key] += Decimal(booking.amount)
    for booking in bookings:
        if booking.price:
            key, decimals = _rounded_together(booking), decimals_of(booking.currency)
            millis[key] += booking.charged_millis - booking.refunded_millis
            due = rounded(cost(millis[key], Decimal(booking.price)), decimals)
            booking = booking._replace(amount=f"{due - rounded(money[key], decimals):f}")
            money[key] = due
        yield booking


def _rounded_together(booking: Booking) -> object:
    return booking.item[:3], _terms(booking), booking.entry
