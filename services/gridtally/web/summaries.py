"""The tables that several pages show: balances, alerts and sources."""

from collections.abc import Iterable

import flask

from gridtally.api.client import pages
from gridtally.ledger.balances.queries import used_share
from gridtally.web.formatting import duration, hours, percent
from gridtally.web.page import Visit
from gridtally.web.tables import Badge, Column, Link, Meter, Number, Table, Tone
from gridtally_probe.wire import query_pb2 as query

MAX_ALERTS = 8
_SOURCE_TONES: dict[str, Tone] = {"live": "good", "behind": "warn", "silent": "bad"}


def outlook(balance: query.Balance) -> Badge:
    if balance.suspended:
        return Badge("suspended", "bad")
    if balance.status != "ok":
        return Badge(balance.status, "bad" if balance.grant_ids else "warn")
    if balance.remaining_millis <= 0:
        return Badge("used up", "bad")
    if balance.available_millis <= 0:
        return Badge("held by running jobs", "warn")
    if balance.exhaustion_date:
        return Badge(f"runs out {balance.exhaustion_date}", "warn")
    return Badge("will last", "good")


def balances_table(visit: Visit, balances: Iterable[query.Balance], empty: str) -> Table:
    figures = [Number(label, "number minor") for label in ("Granted", "Used", "Refunded")]
    last = [
        Number("Hours left"),
        Number("Available", "number minor"),
        Number("Spent", "number minor"),
        Column("Until", "minor"),
    ]
    rows = []
    for balance in balances:
        url = flask.url_for("project", name=balance.project, at=visit.date("at") or None)
        amounts = (
            balance.granted_millis,
            balance.used_millis,
            balance.refunded_millis,
            balance.remaining_millis,
            balance.available_millis,
        )
        spent = Meter(percent(used_share(balance)), used_share(balance)) if balance.granted_millis else ""
        names = Link(balance.project, url), balance.category
        rows.append(
            [
                *names,
                *(hours(millis, balance.unit) for millis in amounts),
                spent,
                balance.to_date,
                outlook(balance),
            ]
        )
    return Table(["Project", "Category", *figures, *last, "Outlook"], rows, empty)


def alerts_table(visit: Visit, selection: query.Selection) -> Table:
    """Returns a table of the latest alerts, newest first."""
    request = query.ListAlertsRequest(selection=selection, page_size=10_000)
    alerts = [
        alert for page in pages(visit.client, request, query.ListAlertsResponse) for alert in page.alerts
    ]
    return Table(
        ["Date", Column("Alert", "prose")],
        [
            [alert.date, f"No longer holds: {alert.message}" if alert.outdated else alert.message]
            for alert in alerts[: -MAX_ALERTS - 1 : -1]
        ],
        "No alerts. The `alerts` key of a site file says when one is raised.",
    )


def sources_table(visit: Visit, detailed: bool = False) -> Table:
    """Returns a table of the probes, with the silent and late ones first."""

    def ago(time: int) -> str:
        return f"{duration(visit.now - time)} ago" if time else "unknown"

    sources = visit.ask(query.ListSourcesRequest(), query.ListSourcesResponse).sources
    columns: list[Column | str] = [Column("Source", "clipped"), "State", "Usage up to"]
    if detailed:
        columns += ["Last heard", "Probe", Column("Problems", "prose")]
    rows = []
    for source in sorted(sources, key=lambda source: source.state not in ("silent", "behind")):
        beat = source.heartbeat
        gaps = [
            f"records lost from {visit.moment(gap.start_time)} to {visit.moment(gap.end_time)}"
            for gap in beat.gaps[-3:]
        ]
        spool = [f"{beat.spool_bytes:,} bytes in its spool"] if beat.spool_bytes else []
        rows.append(
            [
                f"{beat.site}/{beat.cluster}",
                Badge(source.state, _SOURCE_TONES.get(source.state, "plain")),
                ago(beat.complete_until),
                ago(beat.sent_time),
                f"{beat.probe_version} on {beat.host}" if beat.host else beat.probe_version,
                "; ".join([*beat.problems, *spool, *gaps]) or "none",
            ]
        )
    empty = "No probe has reported. Run `gridtally-probe` beside a scheduler to keep the books current."
    return Table(columns, [row[: len(columns)] for row in rows], empty)
