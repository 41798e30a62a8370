"""Computes balances over all installations, by pooling their grants and daily spending.

Peers are asked twice. Their grants decide which days of spending are needed, so old history costs nothing.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from more_itertools import map_reduce

from gridtally.exchange.federation import shared_grants
from gridtally.exchange.federation.breakdown import Breakdown
from gridtally.exchange.federation.combining import CombinedParts
from gridtally.exchange.federation.gathering import gather_for_report
from gridtally.exchange.federation.identity import Projects
from gridtally.exchange.federation.normalising import Normaliser
from gridtally.exchange.federation.settings import FederationSettings
from gridtally.ledger.balances import queries
from gridtally.ledger.balances.rules import Allocation
from gridtally.ledger.books import Books
from gridtally.ledger.context import RequestContext
from gridtally.ledger.requests import limited_names
from gridtally.ledger.visibility import visible_projects
from gridtally_probe.errors import NotFoundError
from gridtally_probe.wire import query_pb2 as query
from gridtally_probe.wire.federation_pb2 import GetPartsRequest, GetPartsResponse, PeerProject, PeerQuestion


class Pooling:
    """Asks all installations for their grants when it is made, and for their spending in `read`."""

    def __init__(self, books: Books, settings: FederationSettings, wanted: Projects) -> None:
        self._books, self._settings, self._wanted = books, settings, wanted
        self._deadline = time.monotonic() + settings.deadline_seconds
        self._first = gather_for_report(
            books, settings, wanted, GetPartsRequest(with_grants=True), settings.deadline_seconds / 2
        )
        self.combined = CombinedParts(self._first, settings.peers)
        """After `read`, this holds the second answers."""
        sources = self.combined.contributions
        self.pool = shared_grants.GrantPool(
            shared_grants.GrantCopy(source.installation, source.name, grant)
            for source in sources
            for grant in source.part.catalogue.grants
            if source.counts_for(grant.project)
        )
        self.listings: dict[str, list[PeerProject]] = map_reduce(
            (project for source in sources for project in source.part.catalogue.projects), lambda p: p.name
        )
        self.units: dict[str, str] = {}
        for source in sources:
            for listed in source.part.catalogue.categories:
                self.units.setdefault(listed.name, listed.unit)
        self.questions: list[PeerQuestion] = []

    @property
    def missing(self) -> list[str]:
        return list(self.combined.coverage().missing)

    @property
    def owners(self) -> dict[str, str]:
        return {site: source.installation for site, source in self.combined.owners.items()}

    def read(
        self,
        days: queries.DaysNeeded,
        today: int | None = None,
        categories: Sequence[str] = (),
        more_questions: Callable[[list[Allocation]], list[PeerQuestion]] = lambda _: [],
    ) -> list[Allocation]:
        books, settings, policy = self._books, self._settings, self._books.policy()
        allocations = [
            Allocation(
                project,
                category,
                self.pool.grants((project, category)),
                today
                or policy.today_for(
                    books.now(), project, policy.allocations.get(project, {}).get(category, ())
                ),
            )
            for project in sorted(self.listings)
            for category in categories or self.units
        ]
        self.questions = [
            PeerQuestion(selection=selection, spending=True)
            for scope in queries.spending_scopes(allocations, days)
            for selection in shared_grants.selections(scope)
        ] + more_questions(allocations)
        request = GetPartsRequest(questions=self.questions, failed=[a.route for a in self._first.absences])
        seconds = max(self._deadline - time.monotonic(), settings.deadline_seconds / 2)
        second = gather_for_report(books, settings, self._wanted, request, seconds)
        # The first round knows why a peer failed; the second only that it did.
        absences = [*self._first.absences, *second.absences]
        self.combined = CombinedParts(GetPartsResponse(parts=second.parts, absences=absences), settings.peers)
        spent = map_reduce(
            self.combined.spending(), lambda sent: (sent.project, sent.category), shared_grants.series_of
        )
        owners = self.owners
        return [
            replace(allocation, grants=self.pool.grants(key, owners), series=spent.get(key, ()))
            for allocation in allocations
            if (key := (allocation.project, allocation.category)) in spent or allocation.grants
        ]


def pooled_balances(
    context: RequestContext, settings: FederationSettings, request: query.GetBalancesRequest
) -> query.GetBalancesResponse:
    books, wanted, day = context.books, _wanted(context, request), queries.asked_day(request.at)
    pooling = Pooling(books, settings, wanted)
    categories = _categories(pooling, request)
    if not pooling.missing and visible_projects(context) is None and request.projects:
        _check_known(context, sorted((wanted or set()) - pooling.listings.keys()))
    allocations = pooling.read(
        lambda allocation: allocation.days_needed(day),
        categories=categories,
        more_questions=lambda asked: shared_grants.user_questions(asked, day) if request.with_users else [],
    )
    combined = pooling.combined
    breakdown = Breakdown(combined, pooling.questions)
    times = [source.part.updated_time for source in combined.contributions]
    response = query.GetBalancesResponse(
        updated_time=min(filter(None, times), default=0), timezone=books.policy().zone().key
    )
    warnings, normaliser = combined.warnings(books.now()), Normaliser(combined.sites.values())
    for allocation in allocations:
        if (balance := allocation.balance(day)).is_empty:
            continue
        message = queries.balance_message(allocation, balance)
        message.unit = pooling.units[message.category]
        breakdown.add_details(message, allocation, balance, pooling.listings[message.project])
        warnings += pooling.pool.disputes((message.project, message.category), message.grant_ids)
        warnings += breakdown.unit_disputes(message)
        if request.normalised:
            draws = allocation.daily_draws(balance) if normaliser.has_dates else balance.draws
            normaliser.add_to(message, draws, allocation.today if day is None else day)
        if not settings.peers:
            del message.sites[:]
        response.balances.append(message)
    if request.normalised:
        response.normalised_units.extend(normaliser.units)
        warnings += normaliser.warnings()
    if settings.peers:
        response.coverage.CopyFrom(combined.coverage())
    response.warnings.extend(dict.fromkeys(warnings))
    return response


def _wanted(context: RequestContext, request: query.GetBalancesRequest) -> Projects:
    policy = context.books.policy()
    if visible_projects(context) is not None:
        return frozenset(queries.chosen_projects(context, policy, request))
    if not request.projects:
        return policy.membership.projects.get(request.login)
    registered = policy.registry.projects
    numbered = {project.number: name for name, project in registered.items() if project.number}
    known = {*registered, *policy.allocations}
    return frozenset(
        name if name in known else numbered.get(name, name) for name in limited_names(request.projects)
    )


def _check_known(context: RequestContext, unlisted: Sequence[str]) -> None:
    """Raises the same error for a project that no peer lists as a report without peers would."""
    if unlisted:
        queries.chosen_projects(context, context.books.policy(), query.GetBalancesRequest(projects=unlisted))


def _categories(pooling: Pooling, request: query.GetBalancesRequest) -> list[str]:
    known = {name.lower() for name in pooling.units}
    unknown = [name for name in limited_names(request.categories) if name.lower() not in known]
    if unknown and not pooling.missing:
        raise NotFoundError(
            f"there is no category {min(unknown).upper()}; there are {', '.join(pooling.units)}"
        )
    asked = {name.lower() for name in request.categories}
    return [name for name in pooling.units if name.lower() in asked] + unknown
