"""Returns the balances of all projects at once, so that they can be sorted and counted.

Working out thousands of balances takes too long for every page. So they are remembered, and only those of
the projects whose grants or spending have changed are worked out again.
"""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import NamedTuple
from weakref import WeakKeyDictionary

from more_itertools import chunked, map_reduce

from gridtally.bank.restrictions.service import add_restrictions
from gridtally.exchange.federation.service import get_balances, settings_of
from gridtally.ledger.books import Books
from gridtally.ledger.context import RequestContext
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.requests import MAX_NAMES
from gridtally.ledger.scope import Scope
from gridtally.ledger.totals.daily import Series
from gridtally.ledger.visibility import STAFF, narrow_projects
from gridtally.values.days import day_of, days_of, month_text
from gridtally_probe.wire import overview_pb2 as wire
from gridtally_probe.wire import query_pb2 as query

RECENT_DAYS = 3
"""Probes change these last days all the time. A change before their first month renews every balance."""


class _Remembered(NamedTuple):
    policy: Policy
    basis: object
    """This holds the date, the sites and their days, the registry, and the earlier months' stamps."""
    stamps: Mapping[str, int]
    recent_spending: Mapping[str, list[Series]]
    balances: Mapping[str, list[query.Balance]]


_of_now: WeakKeyDictionary[Books, _Remembered] = WeakKeyDictionary()
_of_a_date: WeakKeyDictionary[Books, _Remembered] = WeakKeyDictionary()
"""These are kept apart, so that a look at an earlier day does not slow everybody's next overview."""


def list_all_balances(
    context: RequestContext, request: wire.ListAllBalancesRequest
) -> wire.ListAllBalancesResponse:
    answer = unrestricted_balances(context, request)
    if not request.at:
        add_restrictions(context, answer.balances)
    policy = context.books.policy()
    known = narrow_projects(context, request.projects) or {*policy.registry.projects, *policy.allocations}
    idle = set() if request.categories else {*known} - {balance.project for balance in answer.balances}
    return wire.ListAllBalancesResponse(all=answer, idle_projects=sorted(idle))


def unrestricted_balances(
    context: RequestContext, request: wire.ListAllBalancesRequest
) -> query.GetBalancesResponse:
    """Returns the balances without their suspensions and caps."""
    asked = query.GetBalancesRequest(
        projects=request.projects, categories=request.categories, at=request.at, federated=True
    )
    if context.caller.role in STAFF and not request.projects and not settings_of(context).peers:
        asked.page_size = 1  # This checks the request, and gives the warnings.
        answer = get_balances(context, asked)
        answer.ClearField("next_page_token")
        del answer.balances[:]
        balances = _every_balance(context, request.at)
        answer.balances.extend(
            balance
            for project in sorted(balances)
            for balance in balances[project]
            if not request.categories or balance.category in request.categories
        )
    else:
        answer = _all_pages(context, asked)
    return answer


def remember_balances(context: RequestContext) -> None:
    """Does now what the next page would have to do. The balances of a federation are not remembered."""
    if not settings_of(context).peers:
        _every_balance(context, "")


def _all_pages(context: RequestContext, request: query.GetBalancesRequest) -> query.GetBalancesResponse:
    request.page_size = 10_000
    answer = get_balances(context, request)
    while answer.next_page_token:
        request.page_token = answer.next_page_token
        page = get_balances(context, request)
        answer.balances.extend(page.balances)
        answer.next_page_token = page.next_page_token
    return answer


def _every_balance(context: RequestContext, at: str) -> Mapping[str, list[query.Balance]]:
    """Reads the stamps, the spending and the balances in this order, so a change meanwhile is seen next."""
    books, policy, now = context.books, context.books.policy(), context.books.now()
    days = [day_of(now, policy.zone(site)) for site in ("", *policy.zones)]
    month, stamps = month_text(min(days) - RECENT_DAYS), books.store.month_stamps()
    earlier = {name: stamp for name, stamp in stamps.items() if name < month}
    basis = at, days, policy.sites, policy.registry, earlier
    remembered = _of_a_date if at else _of_now
    known = remembered.get(books)
    if known and known.basis != basis:
        known = None
    if known and known.policy is policy and known.stamps == stamps:
        return known.balances
    recent = Scope(
        projects=tuple(books.store.projects()),
        categories=tuple(policy.categories),
        first_day=days_of(month)[0],
    )
    spending = map_reduce(books.store.series(recent), lambda series: series.project)
    if known:
        changed = _differing(known.recent_spending, spending)
        changed |= _differing(known.policy.allocations, policy.allocations)
        balances = {name: rows for name, rows in known.balances.items() if name not in changed}
        for names in chunked(changed & {*policy.allocations, *recent.projects}, MAX_NAMES):
            balances |= _by_project(context, at, names)
    else:
        balances = _by_project(context, at, ())
    remembered[books] = _Remembered(policy, basis, stamps, spending, balances)
    return balances


def _differing(before: Mapping[str, object], after: Mapping[str, object]) -> set[str]:
    return {project for project in {*before, *after} if before.get(project) != after.get(project)}


def _by_project(context: RequestContext, at: str, projects: Sequence[str]) -> dict[str, list[query.Balance]]:
    """The balances are copied, since each would keep its whole answer in memory."""
    answer = _all_pages(context, query.GetBalancesRequest(projects=projects, at=at))
    return dict(map_reduce(answer.balances, lambda balance: balance.project, deepcopy))
