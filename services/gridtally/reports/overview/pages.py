"""Overview: usage over time, the allocations nearest to exhaustion, alerts, and how fresh all that is."""

from datetime import date
from itertools import groupby

import flask
from flask.typing import ResponseReturnValue

from gridtally.api.routing import AUDITORS, MEMBERS
from gridtally.reports.overview.service import MAX_DAYS
from gridtally.values.amounts import MILLIS_PER_HOUR
from gridtally.web import charts
from gridtally.web.charts import PERIODS, steps
from gridtally.web.page import Page, Visit
from gridtally.web.summaries import alerts_table, balances_table, sources_table
from gridtally_probe.wire import portal_pb2 as wire
from gridtally_probe.wire import query_pb2 as query
from gridtally_probe.wire.access_pb2 import GetCallerRequest, GetCallerResponse

PAGE = Page("Overview", order=10, roles=MEMBERS)
MAX_CHARTS = 6


@PAGE.route("/")
def overview(visit: Visit) -> ResponseReturnValue:
    caller = visit.ask(GetCallerRequest(), GetCallerResponse)
    if not (caller.all_projects or caller.projects or visit.names("project")):
        return flask.redirect(flask.url_for("jobs"))  # Their own jobs are all that they may see.
    selection, by = visit.selection(), visit.choice("by", ["project", "site"])
    request = wire.GetDailyChargesRequest(selection=selection, by=by, days=visit.number("days", 30, MAX_DAYS))
    charges = visit.ask(request, wire.GetDailyChargesResponse)
    categories = {name: list(own) for name, own in groupby(charges.series, key=lambda each: each.category)}
    whose = query.Selection(projects=selection.projects, categories=selection.categories)
    asked = wire.ListNearestBalancesRequest(projects=whose.projects, categories=whose.categories)
    nearest = visit.ask(asked, wire.ListNearestBalancesResponse).nearest
    colours: dict[str, int] = {}
    return visit.render(
        "overview.html",
        periods=PERIODS,
        charges=charges,
        warnings=nearest.warnings,
        charts=[
            (_chart(charges, own, colours), sum(sum(each.charged_millis) for each in own))
            for own in list(categories.values())[:MAX_CHARTS]
        ],
        others=list(categories)[MAX_CHARTS:],
        nearest=balances_table(
            visit, nearest.balances, "No grant is valid today. `gridtally grant` makes one."
        ),
        alerts=alerts_table(visit, whose),
        sources=sources_table(visit) if visit.caller.role in AUDITORS else None,
        updated=nearest.updated_time,
    )


def _chart(
    charges: wire.GetDailyChargesResponse, own: list[wire.DailyCharges], colours: dict[str, int]
) -> charts.Chart:
    """Of one category, since the hours of two do not add up."""
    cut = steps(date.fromisoformat(charges.from_date), date.fromisoformat(charges.to_date))
    series = [
        charts.ChartSeries(each.name, [millis / MILLIS_PER_HOUR for millis in cut.sums(each.charged_millis)])
        for each in own
    ]
    return charts.bars(
        own[0].category,
        f"{own[0].unit} a {cut.name}",
        cut.axis,
        cut.labels,
        _coloured(charts.largest(series), colours),
    )


def _coloured(series: list[charts.ChartSeries], colours: dict[str, int]) -> list[charts.ChartSeries]:
    """A name keeps its colour from chart to chart, unless another has it there. Unused colours go first."""
    own: dict[str, int] = {}
    for each in sorted(
        (each for each in series if not each.style), key=lambda each: each.name not in colours
    ):
        free = [colour for colour in range(charts.COLOURS) if colour not in own.values()]
        fresh = min(free, key=list(colours.values()).count)
        own[each.name] = colours[each.name] if colours.setdefault(each.name, fresh) in free else fresh
    return [each._replace(colour=own.get(each.name)) for each in series]
