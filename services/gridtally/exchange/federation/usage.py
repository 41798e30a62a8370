"""Reports usage over all installations, and in normalised units."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date

from gridtally.exchange.federation.answers import ALWAYS_BY
from gridtally.exchange.federation.combining import CombinedParts
from gridtally.exchange.federation.gathering import gather_for_report
from gridtally.exchange.federation.normalising import Normaliser
from gridtally.exchange.federation.settings import FederationSettings
from gridtally.ledger.context import RequestContext
from gridtally.ledger.requests import scope_of
from gridtally.ledger.scope import Scope
from gridtally.ledger.totals.daily import Sums, added, without_charges
from gridtally.ledger.totals.messages import measure_fields
from gridtally.ledger.totals.queries import grouping
from gridtally.ledger.visibility import own_usage_warnings, usage_scopes
from gridtally.values.days import day_number
from gridtally_probe.errors import InputError
from gridtally_probe.wire import query_pb2 as query
from gridtally_probe.wire.federation_pb2 import GetPartsRequest, PeerQuestion

MAX_ROWS = 200_000
"""A report has at most this many rows, where a row counts once for every site in it."""


@dataclass
class _SiteUsage:
    sums: Sums = field(default_factory=Sums)
    charges: Counter[tuple[str, str, int]] = field(default_factory=Counter)
    """These are the charges by site, category and day. The day is 0 unless the totals are split by it."""


def pooled_usage(
    context: RequestContext, settings: FederationSettings, request: query.GetUsageRequest
) -> query.GetUsageResponse:
    by, scope = grouping(request), scope_of(request.selection)
    scopes = usage_scopes(context, scope)
    split = list(dict.fromkeys([*ALWAYS_BY, "category", "secondary", *by]))

    def ask() -> list[CombinedParts]:
        question = PeerQuestion(selection=request.selection, by=split[len(ALWAYS_BY) :])
        # Every scope is asked for separately, because a peer that hides logins refuses one that names any.
        return [
            _ask(context, settings, question, part, settings.deadline_seconds / len(scopes))
            for part in scopes
        ]

    answers = ask()
    normaliser = Normaliser(answers[0].sites.values()) if request.normalised else None
    if normaliser and normaliser.has_dates and "day" not in split:
        split.append("day")
        answers = ask()
    combined = answers[0]
    rows = _usage_by_row_and_site(answers, split, by, "category" in by or len(scope.categories) == 1)
    if sum(map(len, rows.values())) > MAX_ROWS:
        raise InputError(f"the answer would have more than {MAX_ROWS:,} rows; choose a shorter period")
    warnings = dict.fromkeys(text for part in answers for text in part.warnings(context.books.now()))
    response = query.GetUsageResponse(warnings=[*warnings, *own_usage_warnings(context, scopes)])
    for key, sites in sorted(rows.items()) or ([] if by else [((), {})]):
        row = _row(key, sites.values(), normaliser)
        if settings.peers:
            row.sites.extend(_row([site], [sites[site]], normaliser) for site in sorted(sites))
        response.rows.append(row)
    if settings.peers:
        response.coverage.CopyFrom(combined.coverage())
    if normaliser:
        response.normalised_units.extend(normaliser.units)
        response.warnings.extend(normaliser.warnings())
    return response


def _ask(
    context: RequestContext,
    settings: FederationSettings,
    question: PeerQuestion,
    scope: Scope,
    seconds: float,
) -> CombinedParts:
    request = GetPartsRequest(questions=[question])
    request.questions[0].selection.users[:] = scope.users
    projects = frozenset(scope.projects) or None
    return CombinedParts(
        gather_for_report(context.books, settings, projects, request, seconds), settings.peers
    )


def _usage_by_row_and_site(
    answers: Iterable[CombinedParts], split: list[str], by: Sequence[str], by_category: bool
) -> dict[tuple[str, ...], dict[str, _SiteUsage]]:
    """Adds up the totals. A job of several categories counts in every one of them, but once overall."""
    rows: dict[tuple[str, ...], dict[str, _SiteUsage]] = {}
    indexes = [split.index(name) for name in by]
    for keys, sums in (row for combined in answers for row in combined.totals(0)):
        _, site, category, secondary, *_ = keys
        sites = rows.setdefault(tuple(keys[index] for index in indexes), {})
        usage = sites.get(site) or sites.setdefault(site, _SiteUsage())
        day = day_number(date.fromisoformat(keys[split.index("day")])) if "day" in split else 0
        usage.charges[site, category, day] += sums.charged_millis
        if by_category:
            usage.sums = added(usage.sums, sums)
        elif not secondary:
            usage.sums = added(usage.sums, without_charges(sums))
    return rows


def _row(keys: Iterable[str], usages: Iterable[_SiteUsage], normaliser: Normaliser | None) -> query.UsageRow:
    total = _SiteUsage()
    for usage in usages:
        total.sums = added(total.sums, usage.sums)
        total.charges.update(usage.charges)
    normalised = normaliser.convert(total.charges) if normaliser else {}
    return query.UsageRow(keys=keys, normalised_millis=normalised, **measure_fields(total.sums))
