"""Overview: usage over time, the allocations nearest to exhaustion, alerts, and how fresh all that is."""

from datetime import date
from itertools import groupby

from gridtally.api.client import pages
from gridtally.api.routes import AUDITORS, MEMBERS
from gridtally.core.amounts import MILLIS_PER_HOUR
from gridtally.web import charts
from gridtally.web.pages import Page
from gridtally.web.periods import PERIODS, steps
from gridtally.web.summaries import alerts_table, balances_table, sources_table, used_share
from gridtally.web.visit import Visit
from gridtally_probe.wire import portal_pb2 as wire
from gridtally_probe.wire import query_pb2 as query

PAGE = Page("Overview", order=10, roles=MEMBERS)
NEAREST = 6
MAX_CHARTS = 6


@PAGE.route("/")
def overview(visit: Visit) -> str:
    selection, by = visit.selection(), visit.choice("by", ["project", "site"])
    request = wire.GetDailyChargesRequest(selection=selection, by=by, days=visit.number("days", 91, 7320))
    charges = visit.ask(request, wire.GetDailyChargesResponse)
    categories = {name: list(own) for name, own in groupby(charges.series, key=lambda each: each.category)}
    whose = query.Selection(projects=selection.projects, categories=selection.categories)
    asked = query.GetBalancesRequest(projects=whose.projects, categories=whose.categories, page_size=10_000)
    answers = list(pages(visit.client, asked, query.GetBalancesResponse))
    granted = [each for answer in answers for each in answer.balances if each.grant_ids]
    granted.sort(key=lambda each: (each.exhaustion_date or "never", -used_share(each)))
    return visit.render(
        "overview.html",
        periods=PERIODS,
        charges=charges,
        warnings=answers[0].warnings,
        charts=[
            (_chart(charges, own), sum(sum(each.charged_millis) for each in own))
            for own in list(categories.values())[:MAX_CHARTS]
        ],
        others=list(categories)[MAX_CHARTS:],
        nearest=balances_table(
            visit, granted[:NEAREST], "No grant is valid today. `gridtally grant` makes one."
        ),
        alerts=alerts_table(visit, whose),
        sources=sources_table(visit) if visit.caller.role in AUDITORS else None,
        updated=answers[0].updated_time,
    )


def _chart(charges: wire.GetDailyChargesResponse, own: list[wire.DailyCharges]) -> charts.Chart:
    """Of one category, since the hours of two do not add up."""
    cut = steps(date.fromisoformat(charges.from_date), date.fromisoformat(charges.to_date))
    series = [
        charts.Series(each.name, [millis / MILLIS_PER_HOUR for millis in cut.sums(each.charged_millis)])
        for each in own
    ]
    return charts.bars(
        own[0].category, f"{own[0].unit} a {cut.name}", cut.axis, cut.labels, charts.largest(series)
    )
