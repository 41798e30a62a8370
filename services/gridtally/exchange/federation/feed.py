"""Serves the feed to a follower, by sending every day whose digest differs from the follower's."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import groupby

from gridtally.exchange.federation.catalogues import catalogue_of
from gridtally.exchange.federation.cursors import RoundPlan, plan_round
from gridtally.exchange.federation.identity import gets_pseudonyms, identity, shared_projects
from gridtally.exchange.federation.service import settings_of
from gridtally.ledger.context import RequestContext
from gridtally.ledger.runs import job_of
from gridtally.ledger.scope import CHARGED, Scope
from gridtally.ledger.store import Store, all_runs
from gridtally.ledger.totals.daily import DailyTotalKey, Sums
from gridtally.ledger.totals.messages import day_line
from gridtally.values.days import FIRST_DAY, LAST_DAY, month_text
from gridtally_probe.errors import AccessError, InputError
from gridtally_probe.wire import federation_pb2 as wire

FORMAT_VERSION = 1
PIECE = 2000
"""One message holds at most this many totals or jobs."""
MAX_COPIED_DAYS = 50_000
MAX_CURSOR_BYTES = 1000

Rename = Callable[[str], str]


def follow_changes(
    context: RequestContext, request: wire.FollowChangesRequest
) -> Iterator[wire.FollowChangesResponse]:
    settings = settings_of(context)
    books, projects = context.books, shared_projects(context, request.projects)
    if len(request.held) > MAX_COPIED_DAYS or len(request.cursor) > MAX_CURSOR_BYTES:
        raise InputError(f"a follower may hold {MAX_COPIED_DAYS:,} days and a cursor that this service gave")
    copied = {digest.day: digest for digest in request.held}
    if not all(FIRST_DAY <= day <= LAST_DAY for day in copied):
        raise InputError("a copied day is before 1970 or after 9999")
    if projects is not None and not projects:
        raise AccessError(f"{context.caller.name} may see none of the projects that it follows")
    installation, pseudonyms = identity(books), gets_pseudonyms(context, settings, request.pseudonyms)
    scope = Scope(projects=tuple(sorted(projects or ())))
    plan = plan_round(
        books, request.cursor, [installation.id, scope.projects, request.jobs, pseudonyms], copied
    )
    catalogue = catalogue_of(books, installation.id, projects, with_grants=True)
    catalogue.pseudonyms = pseudonyms
    yield wire.FollowChangesResponse(
        start=wire.RoundStart(format_version=FORMAT_VERSION, catalogue=catalogue)
    )
    rename: Rename = cache(installation.pseudonym) if pseudonyms else str
    days = _days(books.store, scope, plan, copied)
    for day, lines in _lines(books.store, scope, days, rename):
        copied_digest = copied.get(day)
        digest = wire.DayDigest(day=day, totals=_digest(lines))
        same = (
            (copied_digest.totals, bool(copied_digest.jobs)) == (digest.totals, request.jobs)
            if copied_digest
            else not lines
        )
        if same and not (request.jobs and lines and plan.compares_jobs(day)):
            continue
        jobs = _jobs(books.store, scope, day, rename) if request.jobs and lines else []
        digest.jobs = _digest(jobs) if request.jobs else b""
        if digest != copied_digest:
            yield from (wire.FollowChangesResponse(piece=piece) for piece in _pieces(digest, lines, jobs))
    yield wire.FollowChangesResponse(
        end=wire.RoundEnd(cursor=plan.cursor, days_compared=len(days), after_erasure=plan.after_erasure)
    )


def _days(store: Store, scope: Scope, plan: RoundPlan, copied: dict[int, wire.DayDigest]) -> list[int]:
    """Returns the days to compare, latest first, including those whose totals have fallen to zero here."""
    days = {*plan.corrected_days, *(day for day, digest in copied.items() if not digest.totals)}
    for first, last in (
        (plan.since, LAST_DAY),
        (plan.audit.first_day, min(plan.audit.last_day, plan.since - 1)),
    ):
        if first <= last:
            days |= {day for day in copied if first <= day <= last}
            days |= {
                int(day) for (day,) in store.totals(replace(scope, first_day=first, last_day=last), ["day"])
            }
    return sorted(days, reverse=True)


def _lines(
    store: Store, scope: Scope, days: list[int], rename: Rename
) -> Iterator[tuple[int, list[wire.DayLine]]]:
    for _, group in groupby(days, key=month_text):
        month: dict[int, list[tuple[DailyTotalKey, Sums]]] = {day: [] for day in group}
        for key, sums in store.totals(
            replace(scope, first_day=min(month), last_day=max(month)), DailyTotalKey._fields
        ).items():
            line = DailyTotalKey._make(key)
            if line.day in month:
                month[line.day].append((line._replace(user=rename(line.user)), sums))
        for day, lines in month.items():
            yield day, [day_line(key, sums) for key, sums in sorted(lines)]


def _jobs(store: Store, scope: Scope, day: int, rename: Rename) -> list[wire.PeerJob]:
    jobs = []
    for run in all_runs(store, replace(scope, first_day=day, last_day=day, standing=CHARGED)):
        if run.price.last_day == day:
            job, record = job_of(run), run.record
            facts = ("job_id", "site", "cluster", "partition", "state", "finished", "submit_time")
            figures = ("key", "start_time", "end_time", "wall_seconds", "cpu_seconds", "gpu_seconds")
            jobs.append(
                wire.PeerJob(
                    project=run.price.project,
                    user=rename(record.user),
                    charged_millis=job.charged_millis,
                    refunded_millis=job.refunded_millis,
                    **{name: getattr(record, name) for name in facts},
                    **{name: getattr(job, name) for name in figures},
                )
            )
    # Earliest first: as a day goes on, only its last piece changes at the follower.
    return jobs[::-1]


def _digest(items: Sequence[wire.DayLine] | Sequence[wire.PeerJob]) -> bytes:
    digest = hashlib.blake2b(digest_size=16)
    for item in items:
        content = item.SerializeToString(deterministic=True)
        digest.update(len(content).to_bytes(4) + content)
    return digest.digest()


def _pieces(
    digest: wire.DayDigest, lines: list[wire.DayLine], jobs: list[wire.PeerJob]
) -> Iterator[wire.DayPiece]:
    starts = range(0, max(len(lines), len(jobs), 1), PIECE)
    for start in starts:
        yield wire.DayPiece(
            day=digest.day,
            lines=lines[start : start + PIECE],
            jobs=jobs[start : start + PIECE],
            digest=digest if start == starts[-1] else None,
        )
