"""Finds the price of an hour for a customer on a day."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import msgspec

from gridtally.ledger.journal.closed_month import PriceList, pack, unpack
from gridtally.ledger.site.affiliations import Affiliation
from gridtally.ledger.site.site_file import Category, Rate, Site
from gridtally.values.days import day_number, days_of
from gridtally.values.parsing import number_text


class Payer(NamedTuple):
    """This is an Affiliation as a closing keeps it."""

    group: str
    experiment: str
    labels: str

    @classmethod
    def of(cls, affiliation: Affiliation) -> "Payer":
        labels = msgspec.json.encode(affiliation.labels, order="sorted").decode()
        return cls(affiliation.group, affiliation.experiment, labels)


class MonthRate(NamedTuple):
    """This is the part of a Rate that lies within one month. Closings store these fields in this order."""

    since: int
    until: int
    per_hour: str
    projects: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    labels: Mapping[str, tuple[str, ...]] = {}

    def applies(self, project: str, payer: Payer, day: int) -> bool:
        return (
            self.since <= day < self.until
            and (not self.projects or project in self.projects)
            and (not self.groups or payer.group in self.groups)
            and all(
                msgspec.json.decode(payer.labels).get(name) in values for name, values in self.labels.items()
            )
        )


class Prices(NamedTuple):
    """These are the prices of one category at one site, through one month. The first that applies wins."""

    unit: str
    currency: str
    rates: tuple[MonthRate, ...]

    @classmethod
    def of(cls, site: Site, name: str, month: str) -> "Prices":
        category, days = site.all_categories.get(name) or Category(), days_of(month)
        rates = (
            MonthRate(
                max(day_number(rate.start), days.start),
                min(day_number(rate.end) + 1, days.stop),
                number_text(rate.per_hour),
                rate.project,
                rate.group,
                rate.labels,
            )
            for rate in sorted(category.prices, key=_precedence, reverse=True)
        )
        return cls(
            category.unit, site.currency or "", tuple(rate for rate in rates if rate.since < rate.until)
        )

    @classmethod
    def read(cls, listed: PriceList, month: str) -> "Prices":
        if listed.packed_rates:
            return cls(listed.unit, listed.currency, unpack(listed.packed_rates, tuple[MonthRate, ...]))
        steps = pairwise([*listed.per_hour, (days_of(month).stop, None)])
        rates = (
            MonthRate(since, until, number_text(price))
            for (since, price), (until, _) in steps
            if price is not None
        )
        return cls(listed.unit, listed.currency, tuple(rates))

    def stored(self, site: str, category: str) -> PriceList:
        return PriceList(
            site=site,
            category=category,
            unit=self.unit,
            currency=self.currency,
            packed_rates=pack(self.rates),
        )

    def on(self, project: str, payer: Payer, day: int) -> str:
        return next((rate.per_hour for rate in self.rates if rate.applies(project, payer, day)), "")


def _precedence(rate: Rate) -> tuple[object, ...]:
    return bool(rate.project), bool(rate.group), len(rate.labels), rate.start


def price_on(versions: Sequence[Prices], project: str, payer: Payer, day: int) -> tuple[str, str]:
    """Returns the currency and the price, given each version of a month's prices, oldest first.

    The latest version that has a price wins, so a correction need not repeat the prices that were right.
    """
    for version in reversed(versions):
        if price := version.on(project, payer, day):
            return version.currency, price
    return versions[0].currency, ""


def days_of_change(versions: Iterable[Prices]) -> set[int]:
    return {day for prices in versions for rate in prices.rates for day in (rate.since, rate.until)}
