"""The portal's Fair-share page: each project's share against its recent usage, and its users' factors."""

from collections.abc import Sequence

from gridtally.api.routing import MEMBERS
from gridtally.scheduling.fairshare.service import HALF_LIFE_DAYS, MAX_HALF_LIFE_DAYS
from gridtally.web.charts import Chart, ChartSeries, bars
from gridtally.web.formatting import number, percent
from gridtally.web.page import Page, Visit
from gridtally.web.tables import Badge, Column, Link, Meter, Number, Table, Tone
from gridtally_probe.wire import fairshare_pb2 as wire

PAGE = Page("Fair-share", order=50, roles=MEMBERS)
ROWS = 30
BARS = 8
TONES: dict[str, Tone] = {"over": "warn", "even": "good", "no share": "bad"}


@PAGE.route("/fairshare")
def fairshare(visit: Visit) -> str:
    request = wire.GetFairShareRequest(
        basis=wire.ShareBasis(
            at=visit.date("at"),
            sites=visit.names("site"),
            categories=visit.names("category"),
            unit=visit.text("unit"),
        ),
        clusters=visit.names("cluster"),
        projects=visit.names("project"),
        half_life_days=visit.number("half_life", HALF_LIFE_DAYS, MAX_HALF_LIFE_DAYS),
    )
    answer = visit.ask(request, wire.GetFairShareResponse)
    # The rows that exceed their share by most come first, as they delay the others.
    rows = sorted(answer.rows, key=lambda row: row.share - row.usage)
    projects = [row for row in rows if row.level == "project"]
    parts = {
        "Experiments and groups": [row for row in rows if row.level in ("experiment", "group")],
        "Projects": projects,
        "Users": [row for row in rows if row.level == "user"],
    }
    page = visit.number("page", 1, 10**6)
    shown = {title: part[(page - 1) * ROWS : page * ROWS] for title, part in parts.items()}
    more = any(len(part) > page * ROWS for part in parts.values())
    return visit.render(
        "fairshare.html",
        answer=answer,
        standings=[row.standing for row in projects],
        chart=_chart(projects) if len(projects) > 1 else None,
        tables={title: _table(visit, part) for title, part in shown.items() if part},
        links=visit.pager("page", page, more=more),
    )


def _chart(projects: Sequence[wire.FairShareRow]) -> Chart:
    largest = sorted(projects, key=lambda row: -max(row.share, row.usage))[:BARS]
    series = [
        ChartSeries("Share", [100 * row.share for row in largest]),
        ChartSeries("Recent usage", [100 * row.usage for row in largest]),
    ]
    title = "Share and recent usage" + (" of the largest projects" if len(projects) > BARS else "")
    return bars(title, "%", "Project", [row.project for row in largest], series, stacked=False)


def _table(visit: Visit, rows: Sequence[wire.FairShareRow]) -> Table:
    """Lists rows of one kind: users, projects, or groups and experiments."""
    users = rows[0].level == "user"
    columns: list[Column | str] = [
        "Name",
        "Project" if users else Number("Granted hours", "number minor"),
        Number("Decayed hours", "number minor"),
        Number("Share"),
        Number("Usage"),
        Number("Classic", "number minor"),
        Number("Fair Tree" if users else "Level FS", "number minor"),
        "Standing",
    ]
    cells = []
    for row in rows:
        project = Link(row.project, visit.url(project=row.project, page=None))
        name = row.user if users else f"{row.group or row.experiment} ({row.level})"
        cells.append(
            [
                project if row.level == "project" else name,
                project if users else number(row.granted_hours),
                number(row.decayed_hours),
                Meter(percent(row.share), row.share),
                Meter(percent(row.usage), row.usage),
                f"{row.classic:.3f}",
                f"{row.fair_tree if users else row.level_fs:,.3f}".replace("inf", "∞"),
                Badge(row.summary, TONES.get(row.standing, "plain")),
            ]
        )
    return Table(columns, cells)
