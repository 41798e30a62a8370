"""Says what a new site file or registry would do to the money that is billed."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import cache

from gridtally.bank.invoices.drafts import Drafter
from gridtally.bank.invoices.rules.periods import closed_months
from gridtally.bank.invoices.rules.prices import Prices
from gridtally.bank.invoices.rules.unbilled import Source
from gridtally.ledger.books import Books
from gridtally.ledger.journal.policy import Policy
from gridtally.values.days import month_text
from gridtally.values.money import cost
from gridtally_probe.wire.admin_pb2 import Effect
from gridtally_probe.wire.charges_pb2 import Price, Run


def price_effects(books: Books, before: Policy, after: Policy) -> Iterator[Effect]:
    """Yields what the new prices do to the hours of open months, as they stand."""
    for month in sorted(books.store.month_stamps().keys() - closed_months(before)):
        if _may_differ(before, after, month):
            yield from month_effects(books, before, after, month)


def month_effects(books: Books, before: Policy, after: Policy, month: str) -> Iterator[Effect]:
    money: defaultdict[tuple[str, str, str], Decimal] = defaultdict(Decimal)
    for sign, policy in ((-1, before), (1, after)):
        for booking in sheet.bookings() if (sheet := Drafter(books, policy).sheet(month)) else ():
            key = booking.item.project, booking.item.category, booking.currency
            money[key] += sign * Decimal(booking.amount or 0)
    for (project, category, currency), amount in money.items():
        if amount:
            yield Effect(project=project, category=category, amounts={currency: f"{amount:f}"})


def _may_differ(before: Policy, after: Policy, month: str) -> bool:
    for site in after.sites.values():
        for category in site.all_categories:
            old, new = (Prices.of(policy.site(site.site), category, month) for policy in (before, after))
            by_affiliation = any(rate.groups or rate.labels for rate in new.rates)
            if old != new or (by_affiliation and before.registry != after.registry):
                return True
    return False


def hour_effects(books: Books, after: Policy, repriced: Sequence[tuple[Run, Price]]) -> Iterator[Effect]:
    """Yields what the change in some runs' hours costs at the new prices."""
    millis: Counter[tuple[Source, int]] = Counter()
    for run, new in repriced:
        for sign, price in ((-1, run.price), (1, new)):
            for part in price.slices:
                source = Source(run.record.site, price.project, part.category, run.record.user, price.kind)
                millis[source, part.day] += sign * (part.charged_millis - part.refunded_millis)
    month_to_bill = cache(Drafter(books, after).month_to_bill)
    for (source, day), net in millis.items():
        if net and (terms := month_to_bill(month_text(day)).terms(source, day)).price:
            amounts = {terms.currency: f"{cost(net, Decimal(terms.price)):.12f}"}
            yield Effect(project=source.project, category=source.category, amounts=amounts)
