"""The portal's Usage page: any cut as a chart and a table, whose rows lead to finer cuts and to jobs."""

from collections.abc import Iterator, Sequence
from functools import cache, partial

import flask

from gridtally.api.client import pages
from gridtally.api.routing import MEMBERS
from gridtally.reports.usage.plots import CHARGE, MainFigure, charts_of
from gridtally.reports.usage.rules.dimensions import CALENDAR, LABEL, dimension
from gridtally.reports.usage.rules.measures import MEASURES
from gridtally.reports.usage.service.page_parts import (
    RowLinks,
    dimension_label,
    figure_field,
    figure_label,
    figure_of,
    figure_text,
    peer_warnings,
)
from gridtally.web.listings import Field, amount, listing, text
from gridtally.web.page import Page, Visit
from gridtally.web.parameters import NONE, FilterError
from gridtally.web.recent import recent_period
from gridtally.web.tables import Link
from gridtally_probe.errors import InputError
from gridtally_probe.wire import query_pb2 as query
from gridtally_probe.wire.projects_pb2 import ListProjectsRequest, ListProjectsResponse

PAGE = Page("Usage", order=32, roles=MEMBERS, section="Reports")
_MEASURES = {
    "cpu": "CPU hours",
    "gpu": "GPU hours",
    "runs": "Runs",
    "charge": "Charges",
    "cost": "Cost",
    "users": "Active users",
    "wait": "Waits",
    "utilisation": "Utilisation",
    "efficiency": "Efficiency",
    "wasted_cost": "Wasted cost",
    "energy": "Energy",
    "carbon": "CO₂e",
}
_BASIC = {"cpu": "cpu_hours", "gpu": "gpu_hours", "runs": "runs", "charge": CHARGE}
"""Every answer has these. The keys are what a request sorts them by."""
_WHO = ("project", "user", "group", "experiment")
_WHERE = ("category", "site", "cluster", "partition", "qos", "account", "state", "kind", "owner")
_TOPS = {"5": "Top 5", "10": "Top 10", "25": "Top 25", "100": "Top 100", "all": "All"}
_FINER = {
    "year": "quarter",
    "quarter": "month",
    "month": "day",
    "week": "day",
    "site": "cluster",
    "experiment": "group",
}
_THEN_FINER = ("project", "user", "partition", "state", "day")
"""A row of any other dimension opens by the first of these that is not yet narrowed to one value."""


@PAGE.route("/usage")
def usage(visit: Visit) -> str:
    labels = visit.ask(ListProjectsRequest(page_size=1), ListProjectsResponse).label_names
    offered = (*_WHO, *(LABEL + name for name in labels), *CALENDAR, *_WHERE)
    # The form needs its choices even if a filter is refused.
    flask.g.choices = {
        "dimensions": {name: dimension_label(name) for name in offered},
        "measures": _MEASURES,
        "tops": _TOPS,
    }
    period, measure = recent_period(visit), visit.choice("measure", _MEASURES)
    by = _dimensions(visit, needs_category=measure == "charge" and len(set(period.categories)) != 1)
    request = query.GetUsageRequest(
        selection=period,
        filters=visit.filters(),
        measures=[measure] if measure in MEASURES else [],
        compare=bool(visit.text("compare")),
        federated=True,
        page_size=100_000,
    )
    whole = visit.ask(request, query.GetUsageResponse)
    [total] = whole.rows
    known = [name for name in whole.figures if name in total.figures or name in total.previous.figures]
    rankings = [_BASIC[measure]] if measure in _BASIC else known or list(whole.figures[:1]) or ["energy_kwh"]
    # A figure of the measure that was shown before is still in the form, and means nothing here.
    name = visit.text("figure") if visit.text("figure") in rankings else rankings[0]
    main = MainFigure(name, by, period.categories, visit.units)
    request.by.extend(by)
    if any(key not in (*CALENDAR, "category") for key in by):
        request.sort = f"-{measure if measure in _BASIC else name}"
        request.top = 0 if visit.text("top") == "all" else visit.number("top", 10, 10**6)

    @cache
    def rows_of(top: int) -> list[query.UsageRow]:
        asked = query.GetUsageRequest()
        asked.CopyFrom(request)
        asked.top = top
        return [row for page in pages(visit.client, asked, query.GetUsageResponse) for row in page.rows]

    links, rows = RowLinks(visit, period, by), rows_of(request.top)
    figures = ["runs", "cpu_hours", *["gpu_hours"] * bool(total.gpu_seconds or measure == "gpu")]
    figures += [] if measure in _BASIC else rankings
    fields = [
        *(_key_field(visit, links, by, place) for place in range(len(by))),
        *map(figure_field, figures),
        *(_charge_fields(main) if "category" in by or len(set(period.categories)) == 1 else ()),
        *(_comparison_fields(main) if request.compare else ()),
        Field("Behind it", lambda row: "", partial(_jobs_link, links), only="page", is_sortable=False),
    ]
    return visit.render(
        "usage.html",
        period=period,
        main=name,
        rankings={name: figure_label(name) for name in rankings},
        table=listing(visit, "Usage", fields, rows, empty="There is no usage on these days."),
        warnings=[*peer_warnings(whole.coverage), *whole.warnings],
        tiles=[
            _tile(total, name, request.compare)
            for name in dict.fromkeys([*figures[:3], name])
            if name != CHARGE
        ],
        charts=list(charts_of(main, request, rows_of, links.days)) if rows else [],
        note=" ".join(_notes(whole, request)),
        link=links.lasting_url(),
        command=links.command("usage", *_flags(request)),
    )


def _dimensions(visit: Visit, needs_category: bool) -> list[str]:
    """As on the command line, `by` may list several dimensions."""
    by: list[str] = []
    for parameter, default in (("by", "project"), ("then", "")):
        try:
            by += map(dimension, filter(str.strip, (",".join(visit.names(parameter)) or default).split(",")))
        except InputError as error:
            raise FilterError(parameter, str(error)) from None
    return list(dict.fromkeys([*(by or ["project"]), *["category"] * needs_category]))


def _key_field(visit: Visit, links: RowLinks, by: Sequence[str], place: int) -> Field[query.UsageRow]:
    def finer(row: query.UsageRow) -> object:
        name = row.keys[place] or NONE
        if row.is_others:
            return Link(name, visit.url(top="all")) if name == "(others)" else name
        wanted = links.filters(row.keys)
        narrowed = {*by, *(key for key, values in wanted.items() if len(values) == 1)}
        choices = [key for key in (_FINER.get(by[place]), *_THEN_FINER) if key and key not in narrowed]
        changes = (
            {"by": choices[0], "then": None, "days": None, "sort": None, "search": None} if choices else {}
        )
        return Link(name, visit.url(**wanted, **changes)) if choices else name

    return Field(dimension_label(by[place]), lambda row: row.keys[place], finer, name=by[place])


def _jobs_link(links: RowLinks, row: query.UsageRow) -> Link | str:
    has_jobs = row.runs or row.cpu_seconds or row.gpu_seconds
    return links.jobs(row.keys) if has_jobs and not row.is_others else ""


def _charge_fields(main: MainFigure) -> list[Field[query.UsageRow]]:
    return [
        amount("Charged", lambda row: row.charged_millis, main.stored_unit),
        amount("Refunded", lambda row: row.refunded_millis, main.stored_unit),
        text("Unit", main.unit, only="download"),
    ]


def _change(now: float | None, before: float | None) -> float | None:
    return round(100 * (now - before) / abs(before), 6) if before and now is not None else None


def _change_text(change: float | None) -> str:
    return "" if change is None else f"{change:+z,.1f}%"


def _comparison_fields(main: MainFigure) -> list[Field[query.UsageRow]]:
    def before(row: query.UsageRow) -> float | None:
        return main.of(row, before=True)

    def change(row: query.UsageRow) -> float | None:
        return _change(main.of(row), before(row))

    return [
        Field(
            f"{main.label} before",
            before,
            lambda row: figure_text(main.name, before(row)),
            "number",
            f"previous_{main.name}",
        ),
        Field(
            "Change", change, lambda row: _change_text(change(row)), "number", f"{main.name}_change_percent"
        ),
    ]


def _tile(total: query.UsageRow, name: str, compare: bool) -> tuple[str, str, str]:
    now, before = figure_of(total, name), figure_of(total.previous, name)
    change = _change_text(_change(now, before))
    note = f"{figure_text(name, before)} before{change and f', {change}'}" if compare else ""
    return figure_label(name), figure_text(name, now), note


def _notes(whole: query.GetUsageResponse, request: query.GetUsageRequest) -> Iterator[str]:
    yield "A name opens a finer cut. A job's hours count on each day that it ran, and the run on its last."
    if request.compare:
        yield f"The period before is {whole.previous_from_date} to {whole.previous_to_date}."
    if "category" in request.by:
        yield "A job counts in each category that it is charged to."
    if whole.HasField("coverage"):
        yield "The figures include the peers' usage, but their jobs are not listed here."


def _flags(request: query.GetUsageRequest) -> list[str]:
    return [
        f"--by={','.join(request.by)}",
        *(f"--measure={name}" for name in request.measures),
        *[f"--sort={request.sort}"] * bool(request.sort),
        *[f"--top={request.top}"] * bool(request.top),
        *["--compare"] * request.compare,
    ]
