"""Works out fair-share factors from the daily totals, and the shares to give a scheduler."""

import math
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace
from functools import cache, lru_cache
from itertools import chain

from gridtally.exchange.federation.service import remembered_allocations
from gridtally.ledger.balances.queries import stale_source_warnings
from gridtally.ledger.books import Books
from gridtally.ledger.context import RequestContext
from gridtally.ledger.intake.heartbeats import source_states
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.requests import check_project, day_from, limited_names
from gridtally.ledger.scope import Scope
from gridtally.ledger.site.registry import Project
from gridtally.ledger.store import TotalKey
from gridtally.ledger.visibility import narrow_projects
from gridtally.scheduling.fairshare.rules import algorithms, shares, tree
from gridtally.values.days import FIRST_DAY, day_date, day_of, day_text, month_text
from gridtally_probe.errors import InputError
from gridtally_probe.wire import fairshare_pb2 as wire

HALF_LIFE_DAYS = 14
MAX_HALF_LIFE_DAYS = 180
HALF_LIVES_READ = 10
"""Usage is read this many half-lives back. Older usage would count for less than a thousandth."""
_SPLIT = ("project", "user", "site", "category")


def get_fair_share(context: RequestContext, request: wire.GetFairShareRequest) -> wire.GetFairShareResponse:
    books, policy = context.books, context.books.policy()
    shown = set(narrow_projects(context, limited_names(request.projects)))
    half_life = request.half_life_days or HALF_LIFE_DAYS
    if not 1 <= half_life <= MAX_HALF_LIFE_DAYS:
        raise InputError(f"the half-life is from 1 to {MAX_HALF_LIFE_DAYS} days, not {half_life:g}")
    for name in request.projects:
        check_project(context, policy, name)
    day, weighing = _basis(books, policy, request.basis)
    days = range(max(day - math.ceil(HALF_LIVES_READ * half_life) + 1, FIRST_DAY), day + 1)
    granted = {
        name: sum(hours.values()) for name, hours in _granted_hours(context, policy, weighing, day).items()
    }
    used = _decayed_hours(books, weighing, limited_names(request.clusters), days, half_life)
    warnings = [*stale_source_warnings(books, source_states(books)), *weighing.warnings()]
    if request.clusters and not used:
        warnings.append(f"there is no usage of {', '.join(request.clusters)} in these days")
    rows = tree.fair_share_rows(policy.registry_on(day), granted, used, shown, request.most_users)
    return wire.GetFairShareResponse(
        at=day_text(day),
        from_date=day_text(days.start),
        half_life_days=half_life,
        weighing=weighing.words(),
        rows=rows,
        warnings=warnings,
        categories=policy.categories,
    )


def list_shares(context: RequestContext, request: wire.ListSharesRequest) -> wire.ListSharesResponse:
    policy = context.books.policy()
    day, weighing = _basis(context.books, policy, request.basis)
    nothing = dict.fromkeys(filter(weighing.counts, policy.categories), 0.0)
    projects = []
    for name, hours in sorted(_granted_hours(context, policy, weighing, day).items()):
        group, experiment, _ = policy.affiliations.on(name, day)
        aliases = (policy.registry.projects.get(name) or Project()).aliases
        share = wire.ProjectShare(
            project=name, group=group, experiment=experiment, granted_hours=nothing | hours
        )
        share.aliases.extend(alias.name for alias in aliases if alias.covers(day_date(day)))
        projects.append(share)
    return wire.ListSharesResponse(
        at=day_text(day), weighing=weighing.words(), projects=projects, warnings=weighing.warnings()
    )


def _granted_hours(
    context: RequestContext, policy: Policy, weighing: shares.CategoryWeights, day: int
) -> dict[str, dict[str, float]]:
    projects = [
        project
        for project, categories in policy.allocations.items()
        if any(
            g.carry_over and g.first_day <= day <= g.last_day
            for grants in categories.values()
            for g in grants
        )
    ]
    carried_in: dict[str, int] = {}
    for allocation in remembered_allocations(
        context.books, policy, projects, lambda needy: needy.days_needed(day)
    )[0]:
        carried_in |= allocation.drawdown(day).carried_in
    return shares.granted_hours(policy, weighing, day, carried_in)


def _basis(books: Books, policy: Policy, basis: wire.ShareBasis) -> tuple[int, shares.CategoryWeights]:
    # Where the sites' days differ, the latest counts, so that no usage is left out.
    today = max(day_of(books.now(), policy.zone(site)) for site in basis.sites or policy.zones or [""])
    day = day_from(basis.at, today)
    return day, shares.CategoryWeights(
        policy, limited_names(basis.sites), limited_names(basis.categories), basis.unit, day
    )


def _decayed_hours(
    books: Books, weighing: shares.CategoryWeights, clusters: tuple[str, ...], days: range, half_life: float
) -> dict[str, dict[str, float]]:
    """Returns the decayed hours by project and user, net of refunds."""
    used: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    scope = Scope(
        sites=weighing.sites,
        clusters=clusters,
        categories=weighing.categories,
        first_day=days[0],
        last_day=days[-1],
    )
    store, month_start = books.store, max(days[-1] - day_date(days[-1]).day + 1, days[0])
    weights = tuple(algorithms.decayed(1, days[-1] - day, half_life) for day in days)
    parts = [store.weighted(replace(scope, first_day=month_start), _SPLIT, weights[month_start - days[0] :])]
    if earlier := range(days[0], month_start):
        # The stamps are read before the totals, so that a change in between shows the next time.
        state = books.policy().number, *map(store.month_stamps().get, sorted(set(map(month_text, earlier))))
        parts.append(
            _earlier_months(books, replace(scope, last_day=earlier[-1]), weights[: len(earlier)], state)
        )
    hours_of_milli = cache(lambda site, category: weighing.hours(site, category, 1))
    for (project, user, site, category), millis in chain.from_iterable(part.items() for part in parts):
        if hours := millis * hours_of_milli(site, category):
            used[str(project)][str(user)] += hours
    return {project: _with_credits_spread(by_user) for project, by_user in used.items()}


def _with_credits_spread(used: dict[str, float]) -> dict[str, float]:
    """A credit by hand has no user. It lowers each user's hours in proportion, and none below zero."""
    positive = {user: hours for user, hours in used.items() if hours > 0}
    if not positive or len(positive) == len(used):
        return positive
    kept = max(sum(used.values()), 0) / sum(positive.values())
    return {user: hours * kept for user, hours in positive.items()}


@lru_cache(maxsize=2)
def _earlier_months(
    books: Books, scope: Scope, weights: tuple[float, ...], state: Hashable
) -> dict[TotalKey, float]:
    """Past months are most of the work and seldom change. They are read again when `state` is another."""
    return books.store.weighted(scope, _SPLIT, weights)
