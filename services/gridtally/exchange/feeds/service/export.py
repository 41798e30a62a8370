"""Lists finished runs as feed jobs, and remembers which summary rows have been published."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache

from gridtally.exchange.feeds.rules import digest, feed_id
from gridtally.exchange.feeds.service.receivers import RESTORES
from gridtally.exchange.feeds.settings import FeedSettings
from gridtally.ledger.books import Books
from gridtally.ledger.context import RequestContext
from gridtally.ledger.pricing.billed_resources import UnpricedError, reported_hardware
from gridtally.ledger.pricing.intervals import billable_intervals, true_account
from gridtally.ledger.pricing.machines import relative_speed
from gridtally.ledger.pricing.pricer import Pricer, keys_of
from gridtally.ledger.requests import page_size, position_from, position_token, scope_of
from gridtally.ledger.scope import CHARGED
from gridtally.ledger.site.site_file import Speed
from gridtally.ledger.store import Doc, Position, position_of
from gridtally.values.days import FIRST_DAY, LAST_DAY, apportion, day_date, day_of, month_text
from gridtally_probe.errors import InputError
from gridtally_probe.wire import feeds_pb2 as wire
from gridtally_probe.wire.charges_pb2 import Run
from gridtally_probe.wire.usage_pb2 import SCHEDULER_OTHER, Attempt

DAY_SECONDS = 86_400
MAX_SCORE_MILLIS = 10**9
_RECORD_FIELDS = ("site", "cluster", "job_id", "user", "partition", "qos", "state", "exit_status", "name")
_PLAIN = Speed(reference=Decimal(1))


def get_feed_settings(
    context: RequestContext, request: wire.GetFeedSettingsRequest
) -> wire.GetFeedSettingsResponse:
    settings = context.settings.section(FeedSettings) or FeedSettings()
    return wire.GetFeedSettingsResponse(settings=settings.model_dump_json(exclude={"send", "collector"}))


def list_feed_jobs(context: RequestContext, request: wire.ListFeedJobsRequest) -> wire.ListFeedJobsResponse:
    runs, token = finished_runs(context, request, with_restored_jobs=request.with_restored_jobs)
    return wire.ListFeedJobsResponse(
        jobs=(job for run in runs for job in run.jobs),
        restored_jobs=(job for run in runs for job in run.restored_jobs),
        next_page_token=token,
    )


def finished_runs(
    context: RequestContext,
    request: wire.ListFeedJobsRequest | wire.ListFeedRunsRequest,
    *,
    with_restored_jobs: bool,
) -> tuple[list[wire.FeedRun], str]:
    """Returns one page of the runs that a feed holds, and the token of the next page."""
    books, requested = context.books, scope_of(request.selection)
    # Runs are sorted by falling end time, so a UTC period is one range of them, whatever the sites' zones.
    earliest = requested.first_day * DAY_SECONDS
    after = position_from(request.page_token) or Position((requested.last_day + 1) * DAY_SECONDS, "")
    scope = replace(requested, first_day=FIRST_DAY, last_day=LAST_DAY, standing=CHARGED)
    size, pricer = page_size(request, most=5000), books.pricer()
    restores = [
        (restore.time, _pricer_at(books, restore.journal_number, pricer.policy.number))
        for restore in (RESTORES.values(books.store) if with_restored_jobs else ())
        if earliest <= restore.time and restore.journal_number < pricer.policy.number
    ]
    searched = replace(scope, projects=(), standing=()) if restores else scope
    runs = [run for run in books.store.find_runs(searched, size, after) if _end(run) >= earliest]
    token = position_token(position_of(runs[-1])) if len(runs) == size else ""
    page = []
    for run in (run for run in runs if run.record.finished):
        jobs, restored_jobs = list(feed_jobs(pricer, run)) if scope.holds(run) else [], []
        for old_pricer in (old for time, old in restores if _end(run) <= time):
            run.price.CopyFrom(old_pricer.price(run))
            if scope.holds(run) and (old_jobs := list(feed_jobs(old_pricer, run))) != jobs:
                restored_jobs += [job for job in old_jobs if job not in restored_jobs]
        if jobs or restored_jobs:
            page.append(wire.FeedRun(keys=keys_of(run), jobs=jobs, restored_jobs=restored_jobs))
    return page, token


@lru_cache(maxsize=8)
def _pricer_at(books: Books, number: int, head: int) -> Pricer:
    """It is made anew for each `head` of the journal, since an erasure rewrites earlier entries."""
    return Pricer(books.policy_at(number))


def _end(run: Run) -> int:
    return run.record.attempts[-1].end_time


def feed_jobs(pricer: Pricer, run: Run) -> Iterator[wire.FeedJob]:
    """Yields one feed job for every size that the run had, because a feed's job has a single size."""
    record = run.record
    by_size: dict[tuple[int, int], list[Attempt]] = {}
    for attempt in billable_intervals(record):
        by_size.setdefault((attempt.allocated.cpus, attempt.allocated.gpus), []).append(attempt)
    groups = sorted(by_size.values(), key=lambda attempts: attempts[-1].start_time)
    walls = [sum(attempt.wall_seconds for attempt in attempts) for attempts in groups]
    weights = [wall * attempts[-1].allocated.cpus for wall, attempts in zip(walls, groups, strict=True)]
    used = apportion((max(record.used_cpu_millis, 0) + 500) // 1000, weights)
    for number, attempts in enumerate(groups):
        last, is_last = attempts[-1], number == len(groups) - 1
        part = "" if is_last else str(number + 1)
        if record.scheduler == SCHEDULER_OTHER:  # A feed's job ids need not be distinct.
            part = digest(record.local_id)[:8]
        job = wire.FeedJob(
            id=feed_id(record.site, record.cluster, record.job_id, record.submit_time, part),
            **{name: getattr(record, name) for name in _RECORD_FIELDS},
            project=run.price.project,
            account=true_account(record),
            submit_time=record.submit_time,
            start_time=attempts[0].start_time,
            end_time=_end(run),
            wall_seconds=walls[number],
            allocated=last.allocated,
            hosts=last.hosts,
            exclusive=last.exclusive,
            used_cpu_seconds=used[number] if record.HasField("used_cpu_millis") else None,
            score_millis=_score_millis(pricer, run, attempts),
            is_last=is_last,
        )
        for piece in run.price.slices if is_last else ():
            job.charged_millis[piece.category] += piece.charged_millis
            if piece.refunded_millis:
                job.refunded_millis[piece.category] += piece.refunded_millis
        yield job


def _score_millis(pricer: Pricer, run: Run, attempts: Sequence[Attempt]) -> int:
    """Returns the time-weighted mean score of the attempts, or 0 if any host has no score."""
    try:
        work = sum(_score(pricer, run, attempt) * (attempt.wall_seconds or 1) for attempt in attempts)
    except UnpricedError:
        return 0
    return min(
        round(Fraction(1000 * work, sum(attempt.wall_seconds or 1 for attempt in attempts))), MAX_SCORE_MILLIS
    )


def _score(pricer: Pricer, run: Run, attempt: Attempt) -> Fraction:
    record, tariff = run.record, pricer.tariff(run.record.site)
    day = day_of(attempt.start_time, tariff.zone)
    rule = tariff.terms(record, attempt, true_account(record), run.price.kind, day).rule
    hardware = tariff.site.hardware[rule.hardware] if rule.hardware else reported_hardware(attempt)
    score = relative_speed(
        tariff.machines.speeds(attempt, rule.speed or _PLAIN, hardware, day_date(day)), _PLAIN
    )
    # The registry scores a core, and receivers multiply by the scheduler's CPUs, which may be threads.
    hardware = hardware or tariff.machines.hardware_of(attempt.hosts)
    from_a_feed = record.scheduler == SCHEDULER_OTHER and "score" in attempt.attributes
    return score / hardware.cpus_per_core if hardware and not from_a_feed else score


FEED_ROW = "feed_row"
ROW_FORMAT = 1


def remember_rows(context: RequestContext, request: wire.RememberRowsRequest) -> wire.RememberRowsResponse:
    """Stores the summary rows, and returns earlier rows of the selection that are no longer among them."""
    channel, scope, store = request.channel, scope_of(request.selection), context.books.store
    if not re.fullmatch(r"[a-z.-]{1,40}", channel):
        raise InputError("a channel's name is 1 to 40 lower-case letters, dots and dashes")
    if not all(re.fullmatch(r"[0-9]{4}-[0-9]{2}", row.month) for row in request.rows):
        raise InputError("a row's month is written as YYYY-MM")
    fresh = {f"{channel}/{row.month}/{digest(row.identity)}": row for row in request.rows}
    response = wire.RememberRowsResponse()
    for doc in store.scan(FEED_ROW, [channel], after=f"{channel}/{month_text(scope.first_day)}"):
        row = wire.SummaryRow.FromString(doc.body)
        if row.month > month_text(scope.last_day):
            break
        filters = ((scope.sites, row.site), (scope.clusters, row.cluster), (scope.projects, row.project))
        covered = all(not wanted or not name or name in wanted for wanted, name in filters)
        if fresh.pop(doc.id, None) is None and covered:
            response.vanished.append(row)
    for row in fresh.values():
        row.format_version = ROW_FORMAT
    store.put(FEED_ROW, [Doc(name, row.SerializeToString(), channel) for name, row in fresh.items()])
    return response
