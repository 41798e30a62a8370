"""Computes balances over all installations, by pooling their grants and daily spending.

Peers are asked twice. Their grants decide which days of spending are needed, so old history costs nothing.
"""

import time
from collections.abc import Sequence

from gridtally.exchange.federation.breakdown import Breakdown
from gridtally.exchange.federation.combining import CombinedParts
from gridtally.exchange.federation.gathering import gather_for_report
from gridtally.exchange.federation.identity import Projects
from gridtally.exchange.federation.normalising import Normaliser, normalise_balances
from gridtally.exchange.federation.settings import FederationSettings
from gridtally.exchange.federation.shared_grants import GrantPool, spending_questions, user_questions
from gridtally.ledger.balances.queries import balance_of, chosen_projects
from gridtally.ledger.balances.rules import detailed_balance
from gridtally.ledger.context import RequestContext
from gridtally.ledger.requests import day_from, limited_names
from gridtally.ledger.visibility import visible_projects
from gridtally_probe.errors import NotFoundError
from gridtally_probe.wire import query_pb2 as query
from gridtally_probe.wire.federation_pb2 import GetPartsRequest, PeerProject


def pooled_balances(
    context: RequestContext, settings: FederationSettings, request: query.GetBalancesRequest
) -> query.GetBalancesResponse:
    books, half = context.books, settings.deadline_seconds / 2
    policy, deadline = books.policy(), time.monotonic() + settings.deadline_seconds
    today, wanted = books.today(policy), _wanted(context, request)
    day = day_from(request.at, today)
    first = gather_for_report(books, settings, wanted, GetPartsRequest(with_grants=True), half)
    catalogues = CombinedParts(first, settings.peers)
    pool, projects = GrantPool(catalogues), _projects(catalogues)
    units = {
        listed.name: listed.unit
        for source in reversed(catalogues.contributions)
        for listed in source.part.catalogue.categories
    }
    categories = _categories(catalogues, request)
    if not first.absences and visible_projects(context) is None and request.projects:
        _check_known(context, sorted((wanted or set()) - projects.keys()))
    allocations = [(project, category) for project in sorted(projects) for category in categories]
    questions = spending_questions(pool, allocations, day)
    questions += user_questions(pool, allocations, day) if request.with_users else []
    second_request = GetPartsRequest(
        questions=questions, failed=[absence.route for absence in first.absences]
    )
    second = gather_for_report(
        books, settings, wanted, second_request, max(deadline - time.monotonic(), half)
    )
    # The first round knows why a peer failed; the second only that it did.
    first.absences.extend(second.absences)
    del second.absences[:]
    second.absences.extend(first.absences)
    combined = CombinedParts(second, settings.peers)
    breakdown = Breakdown(combined, questions)
    response = query.GetBalancesResponse(
        updated_time=min(part.updated_time for part in second.parts), timezone=policy.zone().key
    )
    warnings = combined.warnings(books.now())
    spending, owners = (
        combined.spending(),
        {site: source.installation for site, source in combined.owners.items()},
    )
    for allocation in allocations:
        detail = detailed_balance(pool.grants(allocation, owners), spending.get(allocation, []), day)
        if detail.grants or detail.draws:
            balance = balance_of(*allocation, detail, min(day, today))
            balance.unit = units[balance.category]
            breakdown.add_details(balance, detail, projects[balance.project])
            warnings += pool.disputes(allocation, balance.grant_ids) + breakdown.unit_disputes(balance)
            response.balances.append(balance)
    if request.normalised:
        warnings += normalise_balances(response, Normaliser(combined.factors))
    if settings.peers:
        response.coverage.CopyFrom(combined.coverage())
    else:
        for balance in response.balances:
            del balance.sites[:]
    response.warnings.extend(dict.fromkeys(warnings))
    return response


def _wanted(context: RequestContext, request: query.GetBalancesRequest) -> Projects:
    policy = context.books.policy()
    if visible_projects(context) is not None:
        return frozenset(chosen_projects(context, policy, request))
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
        chosen_projects(context, context.books.policy(), query.GetBalancesRequest(projects=unlisted))


def _projects(catalogues: CombinedParts) -> dict[str, list[PeerProject]]:
    listings: dict[str, list[PeerProject]] = {}
    for source in catalogues.contributions:
        for project in source.part.catalogue.projects:
            listings.setdefault(project.name, []).append(project)
    return listings


def _categories(catalogues: CombinedParts, request: query.GetBalancesRequest) -> list[str]:
    known = list(
        dict.fromkeys(
            listed.name for source in catalogues.contributions for listed in source.part.catalogue.categories
        )
    )
    asked = {name.lower() for name in limited_names(request.categories)}
    unknown = asked - {name.lower() for name in known}
    if unknown and not catalogues.coverage().missing:
        raise NotFoundError(f"there is no category {min(unknown).upper()}; there are {', '.join(known)}")
    return [name for name in known if not asked or name.lower() in asked]
