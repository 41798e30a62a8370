"""Balances over all installations. Grants and daily spending are pooled, and then drawn once.

It takes two rounds: the grants of all decide which days are needed, so that history costs nothing.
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
    lists = CombinedParts(first, settings.peers)
    pool, projects = GrantPool(lists), _projects(lists)
    units = {c.name: c.unit for voice in reversed(lists.voices) for c in voice.part.catalogue.categories}
    categories = _categories(lists, request)
    if not first.absences and visible_projects(context) is None and request.projects:
        _check_known(context, sorted((wanted or set()) - projects.keys()))
    allocations = [(project, category) for project in sorted(projects) for category in categories]
    questions = spending_questions(pool, allocations, day)
    questions += user_questions(pool, allocations, day) if request.with_users else []
    again = GetPartsRequest(questions=questions, failed=[each.route for each in first.absences])
    second = gather_for_report(books, settings, wanted, again, max(deadline - time.monotonic(), half))
    # The first round knows why a peer failed; the second only that it did.
    first.absences.extend(second.absences)
    del second.absences[:]
    second.absences.extend(first.absences)
    union = CombinedParts(second, settings.peers)
    report = Breakdown(union, questions)
    response = query.GetBalancesResponse(
        updated_time=min(part.updated_time for part in second.parts), timezone=policy.zone().key
    )
    warnings = union.warnings(books.now())
    spending, owners = union.spending(), {site: voice.installation for site, voice in union.owners.items()}
    for allocation in allocations:
        now = detailed_balance(pool.grants(allocation, owners), spending.get(allocation, []), day)
        if now.grants or now.draws:
            balance = balance_of(*allocation, now, min(day, today))
            balance.unit = units[balance.category]
            report.complete(balance, now, projects[balance.project])
            warnings += pool.disputes(allocation, balance.grant_ids) + report.unit_disputes(balance)
            response.balances.append(balance)
    if request.normalised:
        warnings += normalise_balances(response, Normaliser(union.factors))
    if settings.peers:
        response.coverage.CopyFrom(union.coverage())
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
    numbered = {each.number: name for name, each in registered.items() if each.number}
    known = {*registered, *policy.allocations}
    return frozenset(
        name if name in known else numbered.get(name, name) for name in limited_names(request.projects)
    )


def _check_known(context: RequestContext, unlisted: Sequence[str]) -> None:
    """Raises for a project that no peer lists, as it would without peers."""
    if unlisted:
        chosen_projects(context, context.books.policy(), query.GetBalancesRequest(projects=unlisted))


def _projects(lists: CombinedParts) -> dict[str, list[PeerProject]]:
    found: dict[str, list[PeerProject]] = {}
    for voice in lists.voices:
        for project in voice.part.catalogue.projects:
            found.setdefault(project.name, []).append(project)
    return found


def _categories(lists: CombinedParts, request: query.GetBalancesRequest) -> list[str]:
    known = list(dict.fromkeys(c.name for voice in lists.voices for c in voice.part.catalogue.categories))
    asked = {name.lower() for name in limited_names(request.categories)}
    unknown = asked - {name.lower() for name in known}
    if unknown and not lists.coverage().missing:
        raise NotFoundError(f"there is no category {min(unknown).upper()}; there are {', '.join(known)}")
    return [name for name in known if not asked or name.lower() in asked]
