"""Remembers the peers' grants and spending, so that alerts see them without waiting for a peer."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from more_itertools import map_reduce

from gridtally.exchange.federation.balances import Pooling
from gridtally.exchange.federation.catalogues import peer_grants
from gridtally.exchange.federation.settings import FederationSettings
from gridtally.exchange.federation.shared_grants import GrantCopy, GrantPool, series_of
from gridtally.ledger.balances.queries import DaysNeeded, with_spending
from gridtally.ledger.balances.rules import Allocation, Period
from gridtally.ledger.books import Books
from gridtally.ledger.journal.policy import Policy
from gridtally.values.days import LAST_DAY
from gridtally_probe.wire.federation_pb2 import StoredPeerUse

FORMAT_VERSION = 1


class PeerUseReport:
    """Asks the peers about all projects when it is made."""

    def __init__(self, books: Books, settings: FederationSettings) -> None:
        pooling = Pooling(books, settings, None)
        pooling.read(lambda allocation: Period(allocation.days_needed().first_day, LAST_DAY))
        self._is_partial, self._owners = bool(pooling.missing), pooling.owners
        self._answered = {source.installation for source in pooling.combined.contributions}
        self._home = home = pooling.combined.contributions[0].installation
        copies = (copy for by_id in pooling.pool.copies.values() for same in by_id.values() for copy in same)
        self._copies = map_reduce((c for c in copies if c.installation != home), lambda c: c.grant.project)
        spending = (sent for sent in pooling.combined.spending() if self._owners[sent.site] != home)
        self._spending = map_reduce(spending, lambda sent: sent.project)
        self.projects = {*self._copies, *self._spending}

    def of_project(self, project: str, earlier: StoredPeerUse | None) -> StoredPeerUse:
        """A peer that did not answer keeps what it said before, so that its silence ends no alert."""
        use = StoredPeerUse(format_version=FORMAT_VERSION, installation=self._home, owners=self._owners)
        use.spending.extend(self._spending.get(project, ()))
        by_installation = map_reduce(
            self._copies.get(project, ()), lambda c: c.installation, lambda c: c.grant
        )
        for installation, grants in by_installation.items():
            use.catalogues.add(installation=installation, grants=grants)
        if earlier and self._is_partial:
            silent = {site: owner for site, owner in earlier.owners.items() if site not in self._owners}
            use.owners.update(silent)
            use.spending.extend(sent for sent in earlier.spending if sent.site in silent)
            use.catalogues.extend(c for c in earlier.catalogues if c.installation not in self._answered)
        return use


def with_peer_use(
    books: Books,
    policy: Policy,
    allocations: Sequence[Allocation],
    stored: Mapping[str, StoredPeerUse],
    days: DaysNeeded,
) -> list[Allocation]:
    """Pools this installation's present grants and spending with what the peers last said."""
    copies = [GrantCopy(stored[g.project].installation, "", g) for g in peer_grants(policy, list(stored))]
    for catalogue in (catalogue for use in stored.values() for catalogue in use.catalogues):
        copies += [GrantCopy(catalogue.installation, "", grant) for grant in catalogue.grants]
    pool = GrantPool(copies)

    def with_grants(item: Allocation) -> Allocation:
        use = stored.get(item.project)
        return (
            replace(item, grants=pool.grants((item.project, item.category), dict(use.owners)))
            if use
            else item
        )

    def with_series(item: Allocation) -> Allocation:
        if not (use := stored.get(item.project)):
            return item
        own = [s for s in item.series if use.owners.get(s.site, use.installation) == use.installation]
        theirs = [series_of(sent) for sent in use.spending if sent.category == item.category]
        return replace(item, series=[*own, *theirs])

    return list(map(with_series, with_spending(books, list(map(with_grants, allocations)), days)))
