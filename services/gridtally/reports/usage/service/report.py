"""Answers a request for usage, from the local totals or from those of all peers."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from gridtally.exchange.federation.service import pooled_totals
from gridtally.ledger.balances.queries import stale_source_warnings
from gridtally.ledger.context import RequestContext
from gridtally.ledger.intake.heartbeats import source_states
from gridtally.ledger.requests import latest_today, scope_of, take_page
from gridtally.ledger.scope import Scope
from gridtally.ledger.totals.messages import measure_fields
from gridtally.ledger.visibility import STAFF, OwnUsage, own_usage_warnings, usage_scopes
from gridtally.reports.usage.rules.cuts import Cut, Key, Row, ranked_rows
from gridtally.reports.usage.rules.dimensions import PeriodBefore
from gridtally.reports.usage.rules.measures import MEASURES, MONEY
from gridtally.reports.usage.rules.waste import efficiency_gaps, energy_gaps
from gridtally.reports.usage.service.meters import totals_with_unshared_readings
from gridtally.reports.usage.service.tallies import ReadTotals, Tally
from gridtally.values.days import day_text
from gridtally_probe.errors import InputError
from gridtally_probe.wire import query_pb2 as query

if TYPE_CHECKING:
    from gridtally.exchange.federation.service import PooledTotals

MAX_POOLED_ROWS = 200_000
"""A report with peers has at most this many rows, where a row counts once for every site in it."""


def get_usage(context: RequestContext, request: query.GetUsageRequest) -> query.GetUsageResponse:
    cut, period = Cut.of(request), _period(context, request)
    before = PeriodBefore.of(period.first_day, period.last_day) if request.compare else None
    scopes = usage_scopes(context, replace(period, first_day=before.first_day) if before else period)
    pool = pooled_totals(context, request, len({bool(scope.users) for scope in scopes}))
    read: ReadTotals = pool.totals if pool else context.books.store.totals
    if not pool and context.caller.role in STAFF:
        read = totals_with_unshared_readings(context.books.store)
    normalising_by = pool.normalising_by(scopes[0]) if pool else ()
    by_site = bool(pool and pool.has_peers)
    read_users = None if pool else context.books.store.active_users
    tallies = [Tally(context.books, cut, period, read, int, by_site, normalising_by, read_users)]
    response = query.GetUsageResponse()
    if before:
        earlier = replace(period, first_day=before.first_day, last_day=before.last_day)
        tallies.append(replace(tallies[0], period=earlier, shown_as=before.counterpart))
        response.previous_from_date, response.previous_to_date = map(day_text, before[:2])
    for tally in tallies:
        for scope in scopes:
            tally.add(scope, is_member=not isinstance(scope, OwnUsage))
    keys = {key for tally in tallies for key in tally.cells} or (set() if cut.by else {()})
    columns = {name: _columns(name, tallies) for name in cut.measures if name in MEASURES}
    figure = cut.sort and cut.sort.reader(columns)
    rows = ranked_rows(cut, keys, lambda parts: figure(tallies[0].usage(parts)) if figure else None)
    if not pool:
        rows, response.next_page_token = take_page(rows, request, most=100_000)
        response.warnings.extend(stale_source_warnings(context.books, source_states(context.books)))
    elif not cut.top and sum(map(len, tallies[0].cells.values())) > MAX_POOLED_ROWS:
        raise InputError(f"the answer would have more than {MAX_POOLED_ROWS:,} rows; choose a shorter period")
    for row in rows:
        _add_row(response, row, tallies, pool)
    response.figures.extend(column for of_measure in columns.values() for column in of_measure)
    if pool:
        pool.describe(response)
    response.warnings.extend([*own_usage_warnings(context, scopes), *_gaps(tallies)])
    return response


def _period(context: RequestContext, request: query.GetUsageRequest) -> Scope:
    scope = scope_of(request.selection)
    if request.compare and not request.selection.from_date:
        raise InputError("a comparison with the period before needs a first day")
    if request.compare and not request.selection.to_date:
        today = latest_today(context.books.policy(), context.books.now())
        return replace(scope, last_day=max(today, scope.first_day))
    return scope


def _columns(name: str, tallies: Sequence[Tally]) -> Sequence[str]:
    """Money has a column for each currency that occurs. Energy has none where nothing of it is known."""
    measure = MEASURES[name]
    if name not in (*MONEY, "energy"):
        return measure.columns
    totals = [measure.figures(tally.usage(tally.cells)) for tally in tallies]
    known = {column for figures in totals for column, value in figures.items() if value is not None}
    return sorted(known) or ([name] if name in MONEY else [])


def _add_row(
    response: query.GetUsageResponse, row: Row, tallies: Sequence[Tally], pool: "PooledTotals | None"
) -> None:
    def message(keys: Key, site: str | None) -> query.UsageRow:
        now, *before = (_figures(tally, row.parts, site, pool) for tally in tallies)
        now.keys.extend(keys)
        now.is_others = row.is_others
        if before:
            now.previous.CopyFrom(before[0])
        return now

    whole = message(row.key, None)
    if tallies[0].by_site:
        sites = {site for tally in tallies for key in row.parts for site in tally.cells.get(key, ())}
        whole.sites.extend(message((site,), site) for site in sorted(sites))
    response.rows.append(whole)


def _figures(tally: Tally, keys: list[Key], site: str | None, pool: "PooledTotals | None") -> query.UsageRow:
    usage = tally.usage(keys, site)
    row = query.UsageRow(**measure_fields(usage.sums))
    for name in tally.cut.measures:
        figures = MEASURES[name].figures(usage) if name in MEASURES else {}
        row.figures.update({column: value for column, value in figures.items() if value is not None})
    if pool and pool.normaliser:
        charges: Counter[tuple[str, str, int]] = Counter()
        for key, millis in (charge for cell in tally.cells_of(keys, site) for charge in cell.charges):
            charges[key] += millis
        row.normalised_millis.update(pool.normaliser.convert(charges))
    return row


def _gaps(tallies: Sequence[Tally]) -> Iterator[str]:
    """Says what a figure leaves out, lest it pass for the whole."""
    if unpriced := sorted({pair for tally in tallies for pair in tally.unpriced}):
        names = (f"{category} at {site}" if site else "other projects" for site, category in unpriced)
        yield f"the cost leaves out hours that have no price here: {', '.join(names)}"
    if unmeasured := sorted({pair for tally in tallies for pair in tally.unmeasured}):
        clusters = ", ".join(map("/".join, unmeasured))
        yield f"utilisation leaves out the days on which no probe has reported the size of {clusters}"
    if sites := sorted({site for tally in tallies for site in tally.without_footprint}):
        keys = "`pue` and `co2e_grams_per_kwh`"
        yield f"CO2e leaves out the days for which `energy` lacks {keys} at {', '.join(sites)}"
    if {"efficiency", "energy", "carbon"} & (measures := {*tallies[0].cut.measures}):
        sums = tallies[0].usage(tallies[0].cells).sums
        yield from efficiency_gaps(sums) if "efficiency" in measures else ()
        yield from energy_gaps(sums)
