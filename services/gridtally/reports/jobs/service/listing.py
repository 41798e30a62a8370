"""Lists the jobs that a caller may see, filtered and sorted in the store."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import msgspec

from gridtally.ledger.context import RequestContext
from gridtally.ledger.packed_runs import PackedRun, unpack_run
from gridtally.ledger.requests import limited_names, page_size, position_from, position_token, scope_of
from gridtally.ledger.runs import job_of
from gridtally.ledger.scope import CHARGED, JOB_DETAILS, Scope
from gridtally.ledger.store import Store, position_of
from gridtally.ledger.totals.daily import DailyTotalKey
from gridtally.ledger.totals.job_figures import LAST_RANK, JobOrder, Rank
from gridtally.ledger.totals.run_totals import lines_of
from gridtally.ledger.visibility import job_scopes, visible_projects
from gridtally.reports.usage.rules.cuts import filters_of
from gridtally.reports.usage.rules.dimensions import is_affiliation
from gridtally.reports.usage.service.dated import affiliation
from gridtally_probe.errors import InputError
from gridtally_probe.wire import query_pb2 as query

MAX_NUMBERS_WITH_PARTS = 300
"""Each adds three clauses to a search, and OpenSearch takes 1,024. A longer list finds exact ids only."""
_OF_LINES = ("kind", "owner")
"""The stores cannot search by these, nor by affiliations, so runs are checked after they are read."""


def list_jobs(context: RequestContext, request: query.ListJobsRequest) -> query.ListJobsResponse:
    filters, store = filters_of(request.filters), context.books.store
    if unknown := [
        name for name in filters if name not in (*JOB_DETAILS, *_OF_LINES) and not is_affiliation(name)
    ]:
        raise InputError(f"jobs cannot be filtered by {unknown[0]}")
    scope = replace(
        scope_of(request.selection),
        details=tuple((name, tuple(sorted(filters[name]))) for name in JOB_DETAILS if name in filters),
        job_ids=limited_names(job_id.strip() for job_id in request.job_ids),
        standing=("flagged",) if request.flagged else CHARGED,
    )
    if len(scope.job_ids) <= MAX_NUMBERS_WITH_PARTS:
        scope = scope.with_parts()
    belongs = _affiliated(context, {name: filters[name] for name in filters if is_affiliation(name)})
    scopes = job_scopes(context, scope)
    of_lines = {name: tuple(filters[name]) for name in _OF_LINES if name in filters}
    if belongs or of_lines:
        days = [scope.first_day, *context.books.policy().affiliations.days_of_change]
        scopes = [
            narrow for wide in scopes if (narrow := _narrowed(store, wide, of_lines, belongs, days)).projects
        ]
    runs, token = _page(store, scopes, request)
    if belongs or of_lines:
        runs = [run for run in runs if _has_line(run, scope, of_lines, belongs)]
    return query.ListJobsResponse(
        jobs=[job_of(run) for run in map(unpack_run, runs) if scope.holds(run)], next_page_token=token
    )


def _page(
    store: Store, scopes: Sequence[Scope], request: query.ListJobsRequest
) -> tuple[list[PackedRun], str]:
    """Merges the scopes' runs, with each run once, and returns the token of the next page."""
    size, order = page_size(request, most=5000), JobOrder.parse(request.sort or "-end")
    if order == JobOrder("end", falling=True) and not request.selection.categories:
        after = position_from(request.page_token)
        runs = (stored.run for scope in scopes for stored in store.search_runs(scope, size, after))
        by_position = {position_of(run): run for run in runs}
        positions = sorted(by_position, reverse=True)[:size]
        return [by_position[p] for p in positions], position_token(positions[-1]) if len(
            positions
        ) == size else ""
    last = _rank_from(request.page_token)
    by_rank = dict(pair for scope in scopes for pair in store.sorted_runs(scope, order, size, last))
    ranks = sorted(by_rank, reverse=True)[:size]
    return [by_rank[rank] for rank in ranks], msgspec.json.encode(ranks[-1]).decode() if len(
        ranks
    ) == size else ""


def _rank_from(token: str) -> Rank | None:
    try:
        rank: Rank | None = msgspec.json.decode(token or "null", type=Rank | None)
    except msgspec.DecodeError:
        rank = Rank(LAST_RANK - 1, 0, "")
    if rank and max(abs(rank.rank), abs(rank.end_time)) > -LAST_RANK:
        raise InputError("the page token is not one that this service gave")
    return rank


Belongs = Callable[[int, str, str], bool]
"""This takes a day, a project and a login."""


def _affiliated(context: RequestContext, wanted: Mapping[str, frozenset[str]]) -> Belongs | None:
    """Whoever has only run jobs in a project does not learn its group or labels."""
    if not wanted:
        return None
    on, visible = affiliation(context.books.policy(), list(wanted)).on, visible_projects(context)

    def belongs(day: int, project: str, login: str) -> bool:
        known = on(day, project, login) if visible is None or project in visible else ("",) * len(wanted)
        return all(map(frozenset.__contains__, wanted.values(), known))

    return belongs


def _has_line(
    run: PackedRun, scope: Scope, wanted: Mapping[str, Sequence[str]], belongs: Belongs | None
) -> bool:
    """A job matches if any of its days does, so that the list has every job behind a total."""
    return any(
        scope.first_day <= line.day <= scope.last_day
        and line.category in (scope.categories or [line.category])
        and all(getattr(line, name) in values for name, values in wanted.items())
        and (not belongs or belongs(line.day, line.project, line.user))
        for line in (DailyTotalKey(*key) for key, _ in lines_of(run))
    )


def _narrowed(
    store: Store,
    scope: Scope,
    wanted: Mapping[str, tuple[str, ...]],
    belongs: Belongs | None,
    days: Sequence[int],
) -> Scope:
    """Keeps the projects that match at any time, so that the store reads no others."""
    lines = replace(scope, details=(*scope.details, *wanted.items()))
    pairs = store.totals(lines, ["project", "user"], ["runs", "cpu_seconds", "gpu_seconds"])
    projects = {
        str(name)
        for name, login in pairs
        if not belongs or any(belongs(day, str(name), str(login)) for day in days)
    }
    return replace(scope, projects=tuple(sorted(projects)))
