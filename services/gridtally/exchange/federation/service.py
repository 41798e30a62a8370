"""Sends a report to the local totals or to the federation, whose code is loaded only when it is needed."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, NamedTuple

from gridtally.exchange.federation.settings import FederationSettings
from gridtally.ledger.balances import queries as balances
from gridtally.ledger.balances.rules import Allocation, Balance
from gridtally.ledger.books import Books
from gridtally.ledger.context import RequestContext
from gridtally.ledger.documents import message_kind
from gridtally.ledger.journal.policy import Policy
from gridtally.settings import Settings
from gridtally.values.days import day_of
from gridtally_probe.wire import query_pb2 as query
from gridtally_probe.wire.federation_pb2 import StoredPeerUse

if TYPE_CHECKING:
    from gridtally.exchange.federation.usage import PooledTotals as PooledTotals

PEER_USE = message_kind("peer-use", StoredPeerUse)
"""The id of each document is a project."""


def settings_of(context: RequestContext) -> FederationSettings:
    return context.settings.section(FederationSettings) or FederationSettings.model_construct()


def peer_faults(settings: Settings) -> dict[str, str]:
    """Asks each peer who it is, and returns why it did not answer, or "". It changes nothing in the books."""
    from gridtally.exchange.federation.gathering import ask_identities

    section = settings.section(FederationSettings)
    answers = ask_identities(section.peers, section.deadline_seconds) if section else {}
    return {name: str(answer) if isinstance(answer, Exception) else "" for name, answer in answers.items()}


def _federation_needed(
    context: RequestContext, request: query.GetUsageRequest | query.GetBalancesRequest
) -> FederationSettings | None:
    if request.federated and (settings := settings_of(context)).peers:
        return settings
    return FederationSettings() if request.normalised else None


def pooled_totals(
    context: RequestContext, request: query.GetUsageRequest, sorts: int
) -> "PooledTotals | None":
    """Returns None if the local store is enough. Scopes with and without logins share one deadline."""
    if not (settings := _federation_needed(context, request)):
        return None
    from gridtally.exchange.federation.usage import PooledTotals

    return PooledTotals(context.books, settings, settings.deadline_seconds / sorts, request.normalised)


def get_balances(context: RequestContext, request: query.GetBalancesRequest) -> query.GetBalancesResponse:
    if not (settings := _federation_needed(context, request)):
        return balances.get_balances(context, request)
    from gridtally.exchange.federation.balances import pooled_balances

    return pooled_balances(context, settings, request)


def read_allocations(
    context: RequestContext,
    projects: Collection[str] | None,
    days: balances.DaysNeeded = Allocation.days_needed,
    *,
    federated: bool = True,
    today: int | None = None,
) -> tuple[list[Allocation], list[str]]:
    """Returns the allocations of these projects or of all, with the peers' use, and the peers that failed."""
    books, policy, settings = context.books, context.books.policy(), settings_of(context)
    if not (federated and settings.peers and (projects or projects is None)):
        names = {*policy.allocations, *books.store.projects()} if projects is None else set(projects)
        allocations = balances.allocations_of(books, policy, sorted(names), today)
        return balances.with_spending(books, allocations, days), []
    from gridtally.exchange.federation.balances import Pooling

    pooling = Pooling(books, settings, None if projects is None else frozenset(projects))
    return pooling.read(days, today), pooling.missing


class CurrentBalances(NamedTuple):
    balances: dict[tuple[str, str], Balance]
    """The keys are a project and a category."""
    missing: Sequence[str]
    """These peers did not answer."""

    @property
    def partial(self) -> bool:
        """A partial answer may show too many hours, so it must lift no limit."""
        return bool(self.missing)


def current_balances(
    context: RequestContext, projects: Collection[str], site: str | None = None
) -> CurrentBalances:
    """Returns the balances of now, with the peers' use. With a site, they cover the grants valid there."""
    today = day_of(context.books.now(), context.books.policy().zone(site)) if site else None
    allocations, missing = read_allocations(context, projects, today=today)
    by_key = {(item.project, item.category): item.balance(site=site) for item in allocations}
    return CurrentBalances({key: balance for key, balance in by_key.items() if not balance.is_empty}, missing)


def remember_peer_use(books: Books, settings: Settings) -> set[str]:
    """Stores the peers' part in the projects that have grants here, and returns those projects."""
    projects = {doc.id for doc in books.store.scan(PEER_USE.name)}
    federation = settings.section(FederationSettings)
    if not federation or not federation.peers:
        PEER_USE.delete(books.store, projects)
        return projects
    from gridtally.exchange.federation.peer_use import PeerUseReport

    report = PeerUseReport(books, federation)
    projects |= report.projects & books.policy().allocations.keys()
    PEER_USE.update_many(books.store, sorted(projects), report.of_project)
    return projects


def remembered_allocations(
    books: Books, policy: Policy, projects: Collection[str], days: balances.DaysNeeded
) -> tuple[list[Allocation], Collection[str]]:
    """Returns allocations with what the peers last said, and the projects that they spoke of."""
    allocations = [item for item in balances.allocations_of(books, policy, projects) if item.grants]
    if not (stored := PEER_USE.get_many(books.store, projects)):
        return balances.with_spending(books, allocations, days), ()
    from gridtally.exchange.federation.peer_use import with_peer_use

    return with_peer_use(books, policy, allocations, stored, days), stored.keys()
