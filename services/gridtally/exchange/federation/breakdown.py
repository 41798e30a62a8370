"""Splits a pooled balance by site and by user."""

from collections import Counter
from collections.abc import Sequence
from datetime import date

from gridtally.exchange.federation.combining import CombinedParts
from gridtally.exchange.federation.shared_grants import AllocationKey
from gridtally.ledger.balances import rules
from gridtally.ledger.balances.queries import user_shares
from gridtally.ledger.balances.rules import Allocation, member_shares
from gridtally.ledger.totals.daily import Sums
from gridtally.values.days import day_number
from gridtally_probe.wire.federation_pb2 import PeerProject, PeerQuestion
from gridtally_probe.wire.query_pb2 import Balance


class Breakdown:
    def __init__(self, combined: CombinedParts, questions: Sequence[PeerQuestion]) -> None:
        self._sites = combined.sites
        self._names = {
            login: name
            for source in reversed(combined.contributions)
            for login, name in source.part.user_names.items()
        }
        self._period_totals: dict[AllocationKey, dict[tuple[str, str], Sums]] = {}
        self._daily: dict[AllocationKey, dict[tuple[int, str, str], Sums]] = {}
        for number, question in enumerate(questions):
            category = question.selection.categories[0]
            for (project, site, user, *dated), sums in () if question.spending else combined.totals(number):
                if dated:
                    day = day_number(date.fromisoformat(dated[0]))
                    self._daily.setdefault((project, category), {})[day, site, user] = sums
                else:
                    self._period_totals.setdefault((project, category), {})[site, user] = sums

    def add_details(
        self, balance: Balance, allocation: Allocation, detail: rules.Balance, listings: Sequence[PeerProject]
    ) -> None:
        key = (balance.project, balance.category)
        shares = self._period_totals.get(key, {})
        if key in self._daily:
            shares = member_shares(allocation.daily_draws(detail), self._daily[key])
        balance.users.extend(user_shares(((user, sums) for (_, user), sums in shares.items()), self._name))
        used: Counter[str] = Counter()
        refunded: Counter[str] = Counter()
        for draw in detail.draws:
            used[draw.site] += draw.net_millis + draw.refunded_millis
            refunded[draw.site] += draw.refunded_millis
        for site in sorted({*used, *(site for (site, _), sums in shares.items() if any(sums))}):
            site_users = ((user, sums) for (where, user), sums in shares.items() if where == site)
            balance.sites.add(
                site=site,
                used_millis=used[site],
                refunded_millis=refunded[site],
                users=user_shares(site_users, self._name),
            )
        balance.project_number = next((listing.number for listing in listings if listing.number), "")
        homes = {site for listing in listings for site in listing.sites}
        balance.site_titles.extend(
            site.title or name.upper()
            for name, site in self._sites.items()
            if site.has_site_file and (name in homes or not homes)
        )
        if not detail.grants and all(listing.unknown for listing in listings):
            balance.status = "unknown project"

    def _name(self, login: str) -> str:
        return self._names.get(login, "")

    def unit_disputes(self, balance: Balance) -> list[str]:
        units = {
            category.unit: share.site
            for share in balance.sites
            if share.site in self._sites
            for category in self._sites[share.site].categories
            if category.name == balance.category
        }
        listed = ", ".join(f"{unit} at {site}" for unit, site in units.items())
        return (
            [f"{balance.category} is added up although its unit differs: {listed}"] if len(units) > 1 else []
        )
