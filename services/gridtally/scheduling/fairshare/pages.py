"""The portal's Fair-share page: each project's share against its recent usage, and its users' factors."""

import math
from collections.abc import Sequence

from gridtally.api.routing import MEMBERS
from gridtally.scheduling.fairshare.service import HALF_LIFE_DAYS, MAX_HALF_LIFE_DAYS
from gridtally.web import charts
from gridtally.web.formatting import percent
from gridtally.web.listings import Field, figure, listing, share, text
from gridtally.web.page import Page, Visit
from gridtally.web.tables import Badge, Table, Tone
from gridtally_probe.wire import fairshare_pb2 as wire

PAGE = Page("Fair-share", order=50, roles=MEMBERS, section="Scheduling")
ROWS = 30
BARS = 7
MOST_USERS = 2000
"""More users than this are listed only once projects are chosen, or in a download."""
TONES: dict[str, Tone] = {"over": "warn", "even": "good", "no share": "bad"}
_TABLES = {"groups": "Experiments and groups", "projects": "Projects", "users": "Users"}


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
        most_users=0 if visit.text("project") or visit.text("users.download") else MOST_USERS,
    )
    answer = visit.ask(request, wire.GetFairShareResponse)
    if request.clusters and not any(row.usage for row in answer.rows):
        visit.check_names()
    parts: dict[str, list[wire.FairShareRow]] = {key: [] for key in _TABLES}
    # The rows that exceed their share by most come first, as they delay the others.
    for row in sorted(answer.rows, key=lambda row: row.share - row.usage):
        parts["groups" if row.level == "experiment" else f"{row.level}s"].append(row)
    projects = parts["projects"]
    return visit.render(
        "fairshare.html",
        answer=answer,
        standings=[row.standing for row in projects],
        chart=_chart(projects) if len(projects) > 1 else None,
        tables={_TABLES[key]: _table(visit, key, rows) for key, rows in parts.items() if rows},
        hides_users=not parts["users"] and any(row.usage for row in projects),
        is_narrowed=any(map(visit.text, ("project", "site", "category", "cluster", "unit"))),
    )


def _chart(projects: Sequence[wire.FairShareRow]) -> charts.Chart:
    rows = [charts.ChartSeries(row.project, [100 * row.share, 100 * row.usage]) for row in projects]
    return charts.ranking(
        "Share and recent usage", "%", "Project", ["Share", "Recent usage"], charts.largest(rows, BARS)
    )


def _factor(label: str, name: str) -> Field[wire.FairShareRow]:
    return Field(
        label,
        lambda row: None if (value := getattr(row, name)) == math.inf else round(value, 9),
        lambda row: f"{getattr(row, name):,.3f}".replace("inf", "∞"),
        "number",
    )


def _table(visit: Visit, key: str, rows: Sequence[wire.FairShareRow]) -> Table:
    def project(label: str) -> Field[wire.FairShareRow]:
        return text(label, lambda row: row.project, lambda row: visit.url(project=row.project))

    granted: Field[wire.FairShareRow] = figure("Granted hours", lambda row: row.granted_hours)
    first: dict[str, list[Field[wire.FairShareRow]]] = {
        "groups": [text("Name", lambda row: f"{row.group or row.experiment} ({row.level})"), granted],
        "projects": [project("Name"), granted],
        "users": [text("Name", lambda row: row.user), project("Project")],
    }
    fields: list[Field[wire.FairShareRow]] = [
        *first[key],
        figure("Decayed hours", lambda row: row.decayed_hours),
        share("Share", lambda row: row.share),
        share("Usage", lambda row: row.usage),
        Field(
            "Effective usage",
            lambda row: round(100 * row.effective_usage, 6),
            lambda row: percent(row.effective_usage),
            "number",
        ),
        _factor("Classic", "classic"),
        _factor("Fair Tree", "fair_tree") if key == "users" else _factor("Level FS", "level_fs"),
        Field(
            "Standing",
            lambda row: row.summary,
            lambda row: Badge(row.summary, TONES.get(row.standing, "plain")),
            "prose",
        ),
    ]
    return listing(visit, _TABLES[key], fields, rows, empty="", key=key, size=ROWS)
