"""Finds what a kilowatt-hour of the computers meant at a site on a day, for the building and the climate."""

from collections.abc import Iterable
from decimal import Decimal

from gridtally.ledger.journal.policy import Policy
from gridtally.reports.usage.rules.measures import Footprint
from gridtally.reports.usage.service.dated import Dated, between
from gridtally.values.days import day_date, day_number


def footprints(policy: Policy) -> Dated:
    def on(day: int, site: str) -> Footprint:
        date = day_date(day)
        valid = [entry for entry in policy.site(site).energy if entry.covers(date)]
        valid.sort(key=lambda entry: entry.start)
        return _last(entry.pue for entry in valid), _last(entry.co2e_grams_per_kwh for entry in valid)

    entries = [entry for site in policy.sites.values() for entry in site.energy]
    days = sorted({day for entry in entries for day in (day_number(entry.start), day_number(entry.end) + 1)})
    return Dated(("site",), on, lambda first, last: between(days, first, last))


def _last(values: Iterable[Decimal | None]) -> float | None:
    stated = [value for value in values if value is not None]
    return float(stated[-1]) if stated else None
