"""Syncs with the site's database at intervals, and sooner when jobs show a name that the registry lacks."""

import hashlib
import logging
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Literal, NamedTuple

from gridtally.api.service import Service
from gridtally.ledger.books import Books
from gridtally.ledger.context import Caller
from gridtally.ledger.documents import model_kind
from gridtally.ledger.pricing.pricer import NO_PROJECT
from gridtally.ledger.scope import Scope
from gridtally.people.registry.service import load_registry, load_request
from gridtally.people.registry.settings import RegistrySettings
from gridtally.values.models import StrictModel
from gridtally_probe.hostlists import expand_hosts
from gridtally_probe.wire.admin_pb2 import Decision

RECENT_DAYS = 2
RECENT_RUNS = 500
log = logging.getLogger(__name__)


class SyncIntervals(NamedTuple):
    """These are the seconds from one sync to the next."""

    regular: int
    new_name: int
    """This applies when jobs show a new unknown name, and after a failed sync."""
    same_names: int


class _LastSync(StrictModel):
    format_version: Literal[1] = 1
    time: int = 0
    finished: bool = False
    missing: frozenset[str] = frozenset()
    """These are the hashes of the names that were missing when the sync began."""


LAST_SYNC = model_kind("registry-sync", _LastSync)


def claim_sync(books: Books, intervals: SyncIntervals, kinds: Collection[str]) -> str | None:
    """Returns the reason to sync now, or None if no sync is due. Only one of several servers gets it."""
    reason = ""

    def claim(last: _LastSync | None) -> _LastSync | None:
        nonlocal reason
        last, now = last or _LastSync(), books.now()
        waited = abs(now - last.time)  # A clock that was set back must not stop the sync.
        if waited < min(intervals):
            return None
        missing = {hashlib.sha256(name.encode()).hexdigest()[:12] for name in missing_names(books, kinds)}
        if waited >= intervals.regular or not last.finished:
            reason = "regular sync"
        elif missing and waited >= (intervals.same_names if missing <= last.missing else intervals.new_name):
            reason = "jobs show names that the registry lacks"
        else:
            return None
        return _LastSync(time=now, missing=frozenset(missing))

    return reason if LAST_SYNC.update(books.store, "turn", claim) else None


def finish_sync(books: Books) -> None:
    LAST_SYNC.update(books.store, "turn", lambda last: last and last.model_copy(update={"finished": True}))


def missing_names(books: Books, kinds: Collection[str]) -> Iterator[str]:
    """Yields the names in recent jobs that the registry lacks and tables of these kinds could supply."""
    pricer = books.pricer()
    policy = pricer.policy
    registry, membership = policy.registry, policy.membership
    recent = Scope(first_day=books.today(policy) - RECENT_DAYS)
    runs = books.store.find_runs(Scope(standing=("set aside",)), RECENT_RUNS)
    pairs = {(str(user), str(project)) for user, project in books.store.totals(recent, ["user", "project"])}
    for user, project in pairs | {(run.record.user, run.price.project) for run in runs}:
        if "users" in kinds and user and user not in registry.users:
            yield f"user {user}"
        if (
            {"projects", "aliases"} & set(kinds)
            and project != NO_PROJECT
            and project not in registry.projects
        ):
            yield f"project {project}"
        if "memberships" in kinds and user and user not in membership.members.get(project, ()):
            yield f"member {user} of {project}"
    if not {"hosts", "virtual-machines"} & set(kinds):
        return
    known = {name.lower() for hosts in registry.hosts for name in expand_hosts(hosts.names)}
    used = {
        pricer.tariff(run.record.site).machines.physical_host(attempt) or attempt.hosts
        for run in (*runs, *books.store.find_runs(recent, RECENT_RUNS))
        for attempt in run.record.attempts
    }
    for hosts in used:
        with suppress(ValueError):  # An invalid host list cannot be in the database either.
            for name in expand_hosts(hosts.lower()):
                if name not in known and name.partition(".")[0] not in known:
                    yield f"host {name}"


def sync_if_due(service: Service, settings: RegistrySettings) -> bool:
    """Syncs if a sync is due, and returns whether it did."""
    intervals = SyncIntervals(
        settings.sync_seconds, settings.early_sync_seconds, settings.missing_again_seconds
    )
    reason = claim_sync(service.books, intervals, settings.queries)
    if not reason:
        return False
    from gridtally.people.registry.database import read_tables  # SQLAlchemy is slow to load.

    request = load_request(read_tables(settings), settings.source, Decision(reason=reason))
    request.max_loss_percent = settings.max_loss_percent
    response = load_registry(service.context_for(Caller("registry sync", "operator")), request)
    finish_sync(service.books)
    if response.outcome.journal_number:
        log.info("%s", "; ".join([response.outcome.summary, *response.warnings]))
    return True
