"""When to ask the site's database: by the clock, and sooner when jobs show a name that the registry lacks."""

import hashlib
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Literal, NamedTuple

from gridtally.books.books import Books
from gridtally.books.doc_kinds import model_kind
from gridtally.core.forms import Form
from gridtally.core.pricing import NO_PROJECT
from gridtally.core.scope import Scope
from gridtally_probe.hostlists import expand_hosts

RECENT_DAYS = 2
RECENT_RUNS = 500


class Pace(NamedTuple):
    """Seconds from one sync to the next."""

    regular: int
    new_name: int
    """Also after a failure."""
    same_names: int


class _Turn(Form):
    format_version: Literal[1] = 1
    time: int = 0
    finished: bool = False
    missing: frozenset[str] = frozenset()
    """Digests of the names that the database was asked for."""


TURNS = model_kind("registry-sync", _Turn)


def take_turn(books: Books, pace: Pace, kinds: Collection[str]) -> str | None:
    """Why the caller should sync now, if it should. Of several servers, one is told to."""
    reason = ""

    def next_turn(last: _Turn | None) -> _Turn | None:
        nonlocal reason
        last, now = last or _Turn(), books.now()
        waited = abs(now - last.time)  # A clock that was set back must not stop the sync.
        if waited < min(pace):
            return None
        missing = {hashlib.sha256(name.encode()).hexdigest()[:12] for name in missing_names(books, kinds)}
        if waited >= pace.regular or not last.finished:
            reason = "regular sync"
        elif missing and waited >= (pace.same_names if missing <= last.missing else pace.new_name):
            reason = "jobs show names that the registry lacks"
        else:
            return None
        return _Turn(time=now, missing=frozenset(missing))

    return reason if TURNS.update(books.store, "turn", next_turn) else None


def finish_turn(books: Books) -> None:
    TURNS.update(books.store, "turn", lambda turn: turn and turn.model_copy(update={"finished": True}))


def missing_names(books: Books, kinds: Collection[str]) -> Iterator[str]:
    """Only those that a table of these kinds could supply."""
    pricer = books.pricer()
    policy = pricer.policy
    registry, membership = policy.registry, policy.membership
    recent = Scope(first_day=books.today(policy) - RECENT_DAYS)
    runs = books.store.find_runs(Scope(standing=("set aside",)), RECENT_RUNS)
    pairs = {(str(user), str(project)) for user, project in books.store.totals(recent, ["user", "project"])}
    for user, project in pairs | {(run.record.user, run.price.project) for run in runs}:
        if "users" in kinds and user not in registry.users:
            yield f"user {user}"
        if (
            {"projects", "aliases"} & set(kinds)
            and project != NO_PROJECT
            and project not in registry.projects
        ):
            yield f"project {project}"
        if "memberships" in kinds and user not in membership.members.get(project, ()):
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
        with suppress(ValueError):  # What is no host list is in no database either.
            for name in expand_hosts(hosts.lower()):
                if name not in known and name.partition(".")[0] not in known:
                    yield f"host {name}"
