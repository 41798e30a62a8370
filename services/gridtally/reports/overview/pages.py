"""The portal's Overview page: usage over time, the grants nearest to running out, and alerts."""

from datetime import date
from itertools import groupby

import flask
from flask.typing import ResponseReturnValue

from gridtally.api.routing import AUDITORS, MEMBERS
from gridtally.ledger.visibility import PERSONS
from gridtally.reports.overview.personal import personal_page
from gridtally.reports.overview.service import MAX_DAYS
from gridtally.values.amounts import TIB_HOURS, unit_to_read
from gridtally.web import charts
from gridtally.web.formatting import hours
from gridtally.web.listings import plain_table
from gridtally.web.page import Page, Visit
from gridtally.web.summaries import alerts_table, balance_fields, sources_table
from gridtally_probe.wire import portal_pb2 as wire
from gridtally_probe.wire import query_pb2 as query

PAGE = Page("Overview", order=10, roles=MEMBERS)
MAX_CHARTS = 6
_OWN_PARAMETERS = ("days", "from", "to", "site", "project", "category", "by")
"""Without any of these, a researcher is shown their own page."""


@PAGE.route("/")
def overview(visit: Visit) -> ResponseReturnValue:
    if visit.caller.role in PERSONS and not any(name in _OWN_PARAMETERS for name in flask.request.args):
        projects = [membership.project for membership in visit.memberships()]
        if projects or not visit.has_projects:  # Whoever only administers a group gets its overview.
            return personal_page(visit, projects)
    selection, by = visit.selection(), visit.choice("by", ["project", "site"])
    request = wire.GetDailyChargesRequest(
        selection=selection, by=by, top=charts.COLOURS, days=visit.number("days", 30, MAX_DAYS)
    )
    charges = visit.ask(request, wire.GetDailyChargesResponse)
    categories = {
        name: list(series) for name, series in groupby(charges.series, key=lambda daily: daily.category)
    }
    whose = query.Selection(projects=selection.projects, categories=selection.categories)
    asked = wire.ListNearestBalancesRequest(projects=whose.projects, categories=whose.categories)
    nearest = visit.ask(asked, wire.ListNearestBalancesResponse).nearest
    no_grant = (
        "No grant of this selection is valid today." if whose.ByteSize() else "No grant is valid today."
    )
    colours: dict[str, int] = {}
    return visit.render(
        "overview.html",
        nothing_charged="" if categories else _why_no_charges(visit, charges),
        charges=charges,
        warnings=nearest.warnings,
        charts=[
            (_chart(charges, series, colours), _total(series))
            for series in list(categories.values())[:MAX_CHARTS]
        ],
        others=list(categories)[MAX_CHARTS:],
        nearest=plain_table(balance_fields(), nearest.balances, no_grant),
        alerts=alerts_table(visit, whose),
        sources=sources_table(visit) if visit.caller.role in AUDITORS else None,
        updated=nearest.updated_time,
    )


def _why_no_charges(visit: Visit, charges: wire.GetDailyChargesResponse) -> str:
    """Without dates or other filters, the period ends on the last charge, so there has never been one."""
    if not visit.given_filters():
        advice = "" if visit.caller.login else " `gridtally import FILE` or a probe brings jobs in."
        return f"Nothing has been charged yet.{advice}"
    visit.check_names()
    return f"Nothing in this selection was charged from {charges.from_date} to {charges.to_date}."


def _total(category: list[wire.DailyCharges]) -> str:
    unit = category[0].unit
    text = hours(sum(sum(daily.charged_millis) for daily in category), unit)
    return text if unit == TIB_HOURS else f"{text} h"


def _chart(
    charges: wire.GetDailyChargesResponse, category: list[wire.DailyCharges], colours: dict[str, int]
) -> charts.Chart:
    """Charts one category, since the hours of different categories do not add up."""
    buckets = charts.steps(date.fromisoformat(charges.from_date), date.fromisoformat(charges.to_date))
    unit, size = unit_to_read(category[0].unit)
    series = [
        charts.ChartSeries(
            f"{daily.others:,} others" if daily.others else daily.name,
            [millis / size for millis in buckets.sums(daily.charged_millis)],
            "other" if daily.others else "",
        )
        for daily in category
    ]
    title, unit = category[0].category, f"{unit} a {buckets.name}"
    return charts.bars(title, unit, buckets.axis, buckets.labels, _coloured(series, colours))


def _coloured(series: list[charts.ChartSeries], colours: dict[str, int]) -> list[charts.ChartSeries]:
    """Gives a name the same colour in every chart where it is free, and else the least used colour."""
    chosen: dict[str, int] = {}
    for name in sorted(
        (line.name for line in series if not line.style), key=lambda name: name not in colours
    ):
        free = [colour for colour in range(charts.COLOURS) if colour not in chosen.values()]
        least_used = min(free, key=list(colours.values()).count)
        chosen[name] = colours[name] if colours.setdefault(name, least_used) in free else least_used
    return [line._replace(colour=chosen.get(line.name)) for line in series]
