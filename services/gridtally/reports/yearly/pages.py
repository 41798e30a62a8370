"""The portal's page on a year: its main figures, and the whole report as a document or a spreadsheet."""

import io
from collections.abc import Iterator, Sequence

import flask

from gridtally.api.routing import MEMBERS
from gridtally.reports.usage.rules.dimensions import is_affiliation
from gridtally.reports.usage.service.page_parts import (
    figure_field,
    figure_label,
    figure_of,
    figure_text,
    peer_warnings,
)
from gridtally.reports.yearly.service.document import MONTHS, document_of
from gridtally.reports.yearly.service.gathering import gather_year
from gridtally.reports.yearly.service.workbook import workbook_of
from gridtally.values.days import day_date
from gridtally.web import charts
from gridtally.web.listings import Field, listing, text
from gridtally.web.page import Page, Visit
from gridtally.web.parameters import FilterError
from gridtally.web.recent import last_day_used
from gridtally_probe.wire import query_pb2 as query

PAGE = Page("Yearly report", order=38, roles=MEMBERS, section="Reports")
_MEASURES = ("wait", "utilisation", "efficiency", "energy", "carbon")
_FIGURES = (
    "runs",
    "cpu_hours",
    "gpu_hours",
    "cpu_utilisation_percent",
    "mean_wait_seconds",
    "cpu_efficiency_percent",
    "energy_kwh",
    "co2e_kg",
)
_CHARTED = (
    "cpu_hours",
    "gpu_hours",
    "cpu_utilisation_percent",
    "cpu_efficiency_percent",
    "energy_kwh",
    "runs",
)


def _subject(visit: Visit) -> tuple[int, list[str], list[query.Filter]]:
    """Returns the year, by default the last with usage, and whose usage is reported."""
    projects = visit.names("project")
    latest = "" if visit.text("year") else last_day_used(visit, query.Selection(projects=projects))
    year = visit.number("year", int(latest[:4] or day_date(visit.today).year), 9998)
    if year < 1972:
        raise FilterError("year", f"give the year with four digits, from 1972 on, not {year}")
    filters = [listed for listed in visit.filters() if is_affiliation(listed.dimension)]
    if funders := visit.names("funder"):
        filters.append(query.Filter(dimension="label.funder", values=funders))
    return year, projects, filters


@PAGE.route("/report")
def yearly_page(visit: Visit) -> flask.Response | str:
    year, projects, filters = _subject(visit)
    if visit.text("file"):
        kind = visit.choice("file", ("html", "xlsx"))
        gathered = gather_year(visit.client, year, day_date(visit.today), projects, filters)
        content = document_of(gathered).encode() if kind == "html" else workbook_of(gathered)
        return flask.send_file(io.BytesIO(content), as_attachment=True, download_name=f"report-{year}.{kind}")
    selection = query.Selection(projects=projects, from_date=f"{year}-01-01", to_date=f"{year}-12-31")
    request = query.GetUsageRequest(
        selection=selection, filters=filters, measures=_MEASURES, by=["month"], federated=True
    )
    months = visit.ask(request, query.GetUsageResponse)
    request.ClearField("by")
    request.measures.append("users")
    [total] = visit.ask(request, query.GetUsageResponse).rows
    known = [name for name in _FIGURES if figure_of(total, name)]
    fields: list[Field[query.UsageRow]] = [text("Month", lambda row: row.keys[0]), *map(figure_field, known)]
    return visit.render(
        "yearly_page.html",
        year=year,
        is_over=day_date(visit.today).year > year,
        warnings=peer_warnings(months.coverage),
        notes=months.warnings,
        tiles=[
            (figure_label(name), figure_text(name, figure_of(total, name)))
            for name in ("active_users", *known)
        ],
        charts=list(_charts(months.rows, [name for name in _CHARTED if name in known])),
        table=listing(visit, "Months", fields, months.rows, empty=f"There is no usage in {year}."),
    )


def _charts(months: Sequence[query.UsageRow], names: Sequence[str]) -> Iterator[charts.Chart]:
    rows = {int(row.keys[0][5:]): row for row in months}
    for name in names:
        values = [figure_of(rows[month], name) if month in rows else None for month in range(1, 13)]
        label, unit = figure_label(name), "%" if name.endswith("_percent") else ""
        yield charts.bars(label, unit, "Month", MONTHS, [charts.ChartSeries(label, values)])
