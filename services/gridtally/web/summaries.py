"""The tables and cells that several pages show: balances, jobs, alerts, the journal and sources."""

from collections.abc import Iterable
from dataclasses import replace
from operator import attrgetter

import flask

from gridtally.api.client import pages
from gridtally.ledger.balances.queries import used_share
from gridtally.values.amounts import count, unit_to_read
from gridtally.web.formatting import duration, hours
from gridtally.web.listings import Field, amount, listing, moment, share, text
from gridtally.web.page import Visit
from gridtally.web.tables import Badge, Link, Table, Tone
from gridtally_probe.wire import query_pb2 as query
from gridtally_probe.wire.admin_pb2 import JournalEntry
from gridtally_probe.wire.alerts_pb2 import Alert

_SOURCE_TONES: dict[str, Tone] = {"live": "good", "behind": "warn", "silent": "bad"}
_JOB_TONES: dict[str, Tone] = {"COMPLETED": "good", "RUNNING": "plain", "FAILED": "bad", "NODE_FAIL": "bad"}


def project_url(name: str, at: str = "") -> str:
    return flask.url_for("project", name=name, at=at or None)


def outlook(balance: query.Balance) -> Badge:
    """A project without any balance is given as one that has only its name."""
    if balance.suspended:
        return Badge("suspended", "bad")
    if not balance.category:
        return Badge("no grant or usage")
    if balance.status != "ok":
        return Badge(balance.status, "bad" if balance.grant_ids else "warn")
    if balance.remaining_millis <= 0:
        return Badge("used up", "bad")
    if balance.available_millis <= 0:
        return Badge("held by running jobs", "warn")
    if balance.exhaustion_date:
        return Badge(f"runs out {balance.exhaustion_date}", "warn")
    return Badge("will last", "good")


def balance_fields(at: str = "") -> list[Field[query.Balance]]:
    """The downloads' columns have the names of those of `gridtally balance`."""

    def figure(label: str, name: str) -> Field[query.Balance]:
        return amount(label, attrgetter(f"{name}_millis"), attrgetter("unit"), name=f"{name}_hours")

    return [
        text("Project", lambda row: row.project, lambda row: project_url(row.project, at)),
        text("Category", lambda row: row.category),
        text("Unit", lambda row: unit_to_read(row.unit)[0], only="download"),
        figure("Granted", "granted"),
        figure("Used", "used"),
        figure("Refunded", "refunded"),
        figure("Hours left", "remaining"),
        figure("Available", "available"),
        share("Spent", lambda row: used_share(row) if row.granted_millis > 0 else None, name="used_percent"),
        text("Until", lambda row: row.to_date, name="to"),
        Field("Outlook", lambda row: outlook(row).text, outlook),
    ]


def job_link(job: query.Job) -> Link:
    return Link(job.record.job_id, flask.url_for("job", id=job.key))


def job_state(job: query.Job) -> Badge:
    return Badge(
        job.record.state.lower().replace("_", " ") or "unknown", _JOB_TONES.get(job.record.state, "warn")
    )


def idle_seconds(job: query.Job) -> int | None:
    is_measured = job.record.finished and job.record.HasField("used_cpu_millis")
    return max(job.cpu_seconds - max(job.record.used_cpu_millis, 0) // 1000, 0) if is_measured else None


def charges_text(job: query.Job) -> str:
    """Gives the job's hours in each category, less its refunds."""
    charges = sorted(job.charged_millis.items())
    return ", ".join(f"{hours(millis - job.refunded_millis.get(name, 0))} {name}" for name, millis in charges)


def alerts_table(visit: Visit, selection: query.Selection) -> Table:
    """Lists the alerts, newest first."""
    request = query.ListAlertsRequest(selection=selection, page_size=10_000)
    alerts = [
        alert for page in pages(visit.client, request, query.ListAlertsResponse) for alert in page.alerts
    ]
    fields: list[Field[Alert]] = [
        text("Date", lambda alert: alert.date),
        text("Alert", lambda alert: ("No longer holds: " * alert.outdated) + alert.message, style="prose"),
    ]
    empty = f"No alert has been raised{' for this selection' if selection.ByteSize() else ''}."
    return listing(visit, "Alerts", fields, alerts[::-1], empty=empty, key="alerts", size=8)


def journal_fields(visit: Visit, change: str) -> list[Field[JournalEntry]]:
    return [
        moment(visit, "When", lambda entry: entry.time),
        text("Who", lambda entry: entry.who),
        text(change, lambda entry: entry.summary, style="prose"),
        text("Why", lambda entry: entry.reason, style="prose"),
    ]


def sources_table(visit: Visit, detailed: bool = False) -> Table:
    """Lists the probes, with the silent and late ones first."""

    def ago(label: str, name: str) -> Field[query.SourceInfo]:
        time = attrgetter(f"heartbeat.{name}")
        return replace(
            moment(visit, label, time),
            show=lambda source: f"{duration(visit.now - time(source))} ago" if time(source) else "unknown",
        )

    def problems(source: query.SourceInfo) -> str:
        beat = source.heartbeat
        gaps = [
            f"records lost from {visit.moment(gap.start_time)} to {visit.moment(gap.end_time)}"
            for gap in beat.gaps[-3:]
        ]
        earlier = [f"{count(len(beat.gaps) - 3, 'earlier gap')}"] if len(beat.gaps) > 3 else []
        spool = [f"{beat.spool_bytes:,} bytes in its spool"] if beat.spool_bytes else []
        return "; ".join([*beat.problems, *spool, *gaps, *earlier]) or "none"

    fields: list[Field[query.SourceInfo]] = [
        text("Source", lambda source: f"{source.heartbeat.site}/{source.heartbeat.cluster}"),
        Field(
            "State", attrgetter("state"), lambda row: Badge(row.state, _SOURCE_TONES.get(row.state, "plain"))
        ),
        ago("Usage up to", "complete_until"),
    ]
    if detailed:
        fields += [
            ago("Last heard", "sent_time"),
            text(
                "Probe",
                lambda row: " on ".join(filter(None, [row.heartbeat.probe_version, row.heartbeat.host])),
            ),
            text("Problems", problems, style="prose"),
        ]
    sources: Iterable[query.SourceInfo] = visit.ask(
        query.ListSourcesRequest(), query.ListSourcesResponse
    ).sources
    sources = sorted(sources, key=lambda source: source.state not in ("silent", "behind"))
    empty = "No probe has reported. Run `gridtally-probe` beside a scheduler to keep the books current."
    return listing(visit, "Sources", fields, sources, empty=empty, key="sources", size=25 if detailed else 8)
