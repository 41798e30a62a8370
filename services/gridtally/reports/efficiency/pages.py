"""The portal's Efficiency page: who or what wastes most."""

from dataclasses import replace

import flask

from gridtally.api.routing import MEMBERS
from gridtally.ledger.packed_runs import FAILED_STATES
from gridtally.ledger.requests import number_from
from gridtally.reports.efficiency.rules import RANKINGS, WASTED_COST
from gridtally.reports.efficiency.service import MAX_JOBS, MAX_ROWS
from gridtally.reports.usage.service.page_parts import (
    RowLinks,
    dimension_label,
    figure_field,
    figure_label,
    figure_of,
    figure_text,
    peer_warnings,
)
from gridtally.web import charts
from gridtally.web.listings import Field, stored_listing, text
from gridtally.web.page import Page, Visit
from gridtally.web.parameters import NONE, FilterError
from gridtally.web.recent import recent_period
from gridtally.web.tables import Link
from gridtally_probe.wire import query_pb2 as query
from gridtally_probe.wire.efficiency_pb2 import GetEfficiencyRequest, GetEfficiencyResponse

PAGE = Page("Efficiency", order=34, roles=MEMBERS, section="Reports")
BARS = 8
_BY = {
    name: dimension_label(name)
    for name in ("user", "project", "job", "group", "experiment", "cluster", "partition")
}
_RANKS = {
    "cpu": "Idle CPUs",
    "gpu": "Idle GPUs",
    "memory": "Unused memory",
    "failed": "Failed work",
    "cost": "Wasted cost",
}
_TILES = (
    "cpu_efficiency_percent",
    "wasted_cpu_hours",
    "gpu_efficiency_percent",
    "memory_efficiency_percent",
    "failed_runs",
)
_ONLY_DOWNLOADED = ("unused_memory_gib_hours", "failed_runs", "failed_gpu_hours", "measured_runs_percent")


@PAGE.route("/efficiency")
def efficiency(visit: Visit) -> str:
    flask.g.choices = {"by": _BY, "ranks": _RANKS}  # The form needs them even if a filter is refused.
    period, by, rank = recent_period(visit), visit.choice("by", _BY), visit.choice("rank", _RANKS)
    measures = ["efficiency", "wasted_cost"]
    asked = query.GetUsageRequest(
        selection=period, filters=visit.filters(), measures=measures, federated=by != "job"
    )
    whole = visit.ask(asked, query.GetUsageResponse)
    [total], money = whole.rows, [name for name in whole.figures if name.startswith(WASTED_COST)]
    if rank == "cost" and len(money) > 1:
        raise FilterError("site", "the sites' currencies cannot be compared; choose one site")
    main = money[0] if rank == "cost" and money else RANKINGS[rank].of_totals
    request = GetEfficiencyRequest(
        selection=period, filters=asked.filters, by=[by], sort=rank, federated=True
    )
    most, ranked = MAX_JOBS if by == "job" else MAX_ROWS, list[query.UsageRow]()

    def read(_: str, token: str, size: int) -> tuple[list[query.UsageRow], str]:
        start = number_from(token)
        request.limit = most if visit.text("download") else min(start + size, most)
        answer = visit.ask(request, GetEfficiencyResponse)
        ranked[:] = answer.rows
        return ranked[start:], str(request.limit) if answer.has_more and request.limit < most else ""

    links = RowLinks(visit, period, [] if by == "job" else [by])
    names = [name for name in whole.figures if name != "wasted_cost"]
    # As in the command's table, a column of which nothing is known is left to the download.
    shown = [
        name for name in names if name == main or (name in total.figures and name not in _ONLY_DOWNLOADED)
    ]
    fields = [
        *(_job_fields(links) if by == "job" else [_name_field(links, by, rank), figure_field("runs")]),
        *map(figure_field, shown),
        *(
            replace(figure_field(name), only="download")
            for name in ("cpu_hours", "gpu_hours", *names)
            if name not in shown
        ),
    ]
    if by != "job":
        states = {"state": FAILED_STATES} if rank == "failed" and not visit.text("state") else {}
        order = {"sort": f"-{RANKINGS[rank].of_jobs}"} if rank != "cost" else {}
        fields.append(
            Field(
                "Behind it", lambda row: "", lambda row: links.jobs(row.keys, **order, **states), only="page"
            )
        )
    table = stored_listing(visit, "Waste", fields, read, empty="No job finished on these days.", total=None)
    return visit.render(
        "efficiency.html",
        period=period,
        warnings=[*peer_warnings(whole.coverage), *whole.warnings],
        tiles=[
            (figure_label(name), figure_text(name, figure_of(total, name)))
            for name in (*_TILES, *money)
            if total.gpu_seconds or "gpu" not in name
        ],
        chart=_chart(by, main, ranked, total),
        table=table,
        is_cut=by == "job" and total.runs > MAX_JOBS and MAX_JOBS,
        link=links.lasting_url(),
        command=links.command("efficiency", f"--by={by}", f"--sort={rank}"),
    )


def _name_field(links: RowLinks, by: str, rank: str) -> Field[query.UsageRow]:
    """A user leads to their jobs if the visitor may see those, and any other name to its users."""

    def finer(row: query.UsageRow) -> object:
        url = flask.url_for(
            "efficiency", **links.filters(row.keys), by="job" if by == "user" else "user", rank=rank
        )
        return Link(row.keys[0] or NONE, url) if by != "user" or links.jobs(row.keys) else row.keys[0] or NONE

    return Field(_BY[by], lambda row: row.keys[0], finer, name=by)


def _job_fields(links: RowLinks) -> list[Field[query.UsageRow]]:
    def url(row: query.UsageRow) -> str:
        job, site, cluster = row.keys[:3]
        dates = {name: links.filters()[name] for name in ("from", "to")}
        return flask.url_for("job", id=job, site=site, cluster=cluster, **dates)

    return [
        text("Job", lambda row: row.keys[0], url),
        text("Site", lambda row: row.keys[1], only="download"),
        text("Cluster", lambda row: row.keys[2], only="download"),
        text("Project", lambda row: row.keys[3]),
        text("User", lambda row: row.keys[4]),
        Field("State", lambda row: row.keys[5], lambda row: row.keys[5].lower().replace("_", " ")),
    ]


def _chart(by: str, main: str, ranked: list[query.UsageRow], total: query.UsageRow) -> charts.Chart | None:
    """The last bar is what the first leave of the total. Jobs have no chart, as some may be hidden."""
    bars = [(row.keys[0] or NONE, value) for row in ranked[:BARS] if (value := figure_of(row, main))]
    if not bars or by == "job":
        return None
    rows = [charts.ChartSeries(name, [value]) for name, value in bars]
    if (
        len(ranked) > BARS
        and (rest := (figure_of(total, main) or 0) - sum(value for _, value in bars)) > 0.005
    ):
        rows.append(charts.ChartSeries("(others)", [rest], "other"))
    return charts.ranking(figure_label(main), "", _BY[by], [figure_label(main)], rows)
