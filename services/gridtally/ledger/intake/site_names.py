"""Keeps one spelling for each site, because `North` beside `north` would charge the same job twice."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from gridtally.ledger.books import Books
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.scope import Scope
from gridtally_probe.errors import InputError
from gridtally_probe.wire.usage_pb2 import UsageBatch


def check_site_name(books: Books, policy: Policy, name: str) -> None:
    """Refuses a new site whose name differs from a known one only in letter case."""
    if name in policy.zones:
        return
    known = [*policy.zones, *(str(site) for (site,) in books.store.totals(Scope(), ["site"]))]
    if name not in known and (meant := _in_another_case(name, known)):
        raise InputError(
            f"the books have the site {meant}, and {name} would be a second one. "
            f"Write {meant}, or give the new site a name that differs in more than letter case"
        )


def canonical_site(books: Books, policy: Policy, name: str) -> str:
    """Corrects a site's letter case for probes and collectors, where nobody would read a refusal."""
    meant = name not in policy.zones and _in_another_case(name, policy.zones)
    return meant if meant and not _has_runs(books, name) else name


def use_canonical_sites(books: Books, policy: Policy, parts: Iterable[Any]) -> None:
    """Changes records, rejects, heartbeats and snapshots in place."""
    for part in parts:
        if part.site not in policy.zones and (meant := canonical_site(books, policy, part.site)) != part.site:
            part.site = meant


def parts_of(batch: UsageBatch) -> list[Any]:
    """Returns the parts of a batch that name a site."""
    singles = ("heartbeat", "snapshot", "associations")
    present = [getattr(batch, name) for name in singles if batch.HasField(name)]
    return [*batch.records, *batch.table.shapes, *batch.rejects, *present]


def _in_another_case(name: str, known: Iterable[str]) -> str | None:
    return next((other for other in known if other.lower() == name.lower()), None)


@lru_cache(maxsize=256)
def _has_runs(books: Books, site: str) -> bool:
    """The answer can be cached: runs are never deleted, and a spelling without runs never gets any."""
    return bool(books.store.find_runs(Scope(sites=(site,)), 1))
