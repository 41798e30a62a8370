"""Finds the price at which the invoices bill an hour."""

from collections import defaultdict
from functools import cache

from gridtally.bank.invoices.rules.prices import Payer, Prices, days_of_change, price_on
from gridtally.ledger.journal.closed_month import Closed, PriceList
from gridtally.ledger.journal.policy import Policy
from gridtally.reports.usage.rules.measures import Price
from gridtally.reports.usage.service.dated import Dated, between, payer_dimensions
from gridtally.values.days import days_of, month_text


def prices(policy: Policy) -> Dated:
    """A closed month keeps the prices that it was billed at, unless the site file has corrected them."""
    closed: defaultdict[str, list[PriceList]] = defaultdict(list)
    for _, closing in policy.entries_of(Closed):
        for sheet in closing.sheets:
            closed[sheet.month] += sheet.prices

    @cache
    def versions_in(month: str) -> dict[tuple[str, str], list[Prices]]:
        versions: dict[tuple[str, str], list[Prices]] = {}
        for listed in closed.get(month, ()):
            versions.setdefault((listed.site, listed.category), []).append(Prices.read(listed, month))
        for name, site in policy.sites.items():
            for category in site.all_categories:
                versions.setdefault((name, category), []).append(Prices.of(site, category, month))
        return versions

    @cache
    def changes(first_day: int, last_day: int) -> list[int]:
        days = set(policy.affiliations.days_of_change if by_customer else ())
        for month in {month_text(first_day), month_text(last_day)}:
            days |= {days_of(month).start}.union(*map(days_of_change, versions_in(month).values()))
        return list(between(sorted(days), first_day, last_day))

    @cache
    def payer(project: str, day: int, login: str) -> Payer:
        return Payer.of(policy.affiliations.on(project, day, login))

    def on(day: int, site: str, category: str, project: str = "", login: str = "") -> Price | None:
        if not (versions := versions_in(month_text(day)).get((site, category))):
            return None
        currency, per_hour = price_on(versions, project, payer(project, day, login), day)
        return (currency, per_hour) if per_hour else None

    by_customer = any(
        rate.project or rate.group or rate.labels
        for site in policy.sites.values()
        for category in site.all_categories.values()
        for rate in category.prices
    ) or any(
        rate.projects or rate.groups or rate.labels
        for month, lists in closed.items()
        for listed in lists
        for rate in Prices.read(listed, month).rates
    )
    return Dated(("site", "category", *(payer_dimensions(policy) if by_customer else ())), on, changes)
