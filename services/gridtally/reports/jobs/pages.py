"""The portal's pages on jobs: a list to filter, sort and download, and the explanation of a charge."""

from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

import flask

from gridtally.api.client import pages
from gridtally.api.routing import MEMBERS
from gridtally.ledger.requests import position_token
from gridtally.ledger.store import Position
from gridtally.values.amounts import hours_text
from gridtally.web.downloads import download
from gridtally.web.formatting import duration, hours, number
from gridtally.web.page import Page, Visit
from gridtally.web.tables import Badge, Column, Link, Table, Tone
from gridtally_probe.iso_time import iso_time
from gridtally_probe.wire import query_pb2 as query

PAGE = Page("Jobs", order=30, roles=MEMBERS)
ROWS = 50
MAX_SORTED = 1000
"""The store lists runs latest first. Any other order sorts only this many of the latest runs."""
MAX_READ = 4000
"""A page reads at most this many runs. Categories are filtered after reading, so a rare one needs many."""


class _JobColumn(NamedTuple):
    label: str
    style: str
    sort_key: Callable[[query.Job], Any]


_COLUMNS = {
    "job": _JobColumn("Job", "", lambda job: (len(job.record.job_id), job.record.job_id)),
    "name": _JobColumn("Name", "minor clipped", lambda job: job.record.name),
    "cluster": _JobColumn("Cluster", "minor", lambda job: job.record.cluster),
    "project": _JobColumn("Project", "", lambda job: job.price.project),
    "user": _JobColumn("User", "minor", lambda job: job.record.user),
    "charge": _JobColumn("Hours", "number", lambda job: sum(job.charged_millis.values())),
    "state": _JobColumn("State", "", lambda job: job.record.state),
    "end": _JobColumn("End", "", lambda job: job.end_time),
    "elapsed": _JobColumn("Elapsed", "number minor", lambda job: job.wall_seconds),
    "cpus": _JobColumn("CPUs", "number minor", lambda job: job.record.attempts[-1].allocated.cpus),
    "gpus": _JobColumn("GPUs", "number minor", lambda job: job.record.attempts[-1].allocated.gpus),
}
_TONES: dict[str, Tone] = {"COMPLETED": "good", "RUNNING": "plain", "FAILED": "bad", "NODE_FAIL": "bad"}
_FIELDS = ("job_id", "name", "site", "cluster", "user", "account", "partition", "qos", "state")
_CSV = (*_FIELDS, "project", "submit", "start", "end", "wall_seconds", "cpu_seconds", "gpu_seconds")


@PAGE.route("/jobs")
def jobs(visit: Visit) -> str:
    order = visit.choice("sort", [sign + key for key in _COLUMNS for sign in ("", "-")], "-end")
    request, sorted_runs = _request(visit), 0
    if order == "-end":
        request.page_token = visit.text("after")
        runs, token = _read(visit, request, ROWS)
        back = visit.url(after=None) if visit.text("after") else ""
        onward = visit.url(after=token) if token else ""
    else:
        runs, token = _read(visit, request, MAX_SORTED)
        runs.sort(key=_COLUMNS[order.lstrip("-")].sort_key, reverse=order.startswith("-"))
        page, sorted_runs = visit.number("page", 1, MAX_SORTED // ROWS), len(runs) if token else 0
        back = visit.url(page=page - 1) if page > 1 else ""
        onward = visit.url(page=page + 1) if page * ROWS < len(runs) else ""
        runs = runs[(page - 1) * ROWS : page * ROWS]
    if token:
        empty = f"None among the {MAX_READ:,} runs that were read. Narrow the dates, or download them all."
    elif any(flask.request.args.values()):
        empty = "No job matches. Clear a filter, or widen the dates."
    else:
        empty = "No jobs yet. `gridtally import FILE` or a probe brings them in."
    rows = [dict(zip(_COLUMNS, _row(visit, job), strict=True)) for job in runs]
    keys = [key for key in _COLUMNS if key not in ("name", "gpus") or any(row[key] for row in rows)]
    return visit.render(
        "jobs.html",
        table=Table(
            [_column(visit, key, order) for key in keys], [[row[key] for key in keys] for row in rows], empty
        ),
        sorted_runs=sorted_runs,
        back=Link("Latest" if order == "-end" else "Previous", back),
        onward=Link("Older" if order == "-end" else "Next", onward),
    )


@PAGE.route("/jobs.csv")
def jobs_csv(visit: Visit) -> flask.Response:
    request = _request(visit)
    request.page_size = MAX_SORTED

    def rows() -> Iterator[list[object]]:
        for page in pages(visit.client, request, query.ListJobsResponse):
            for job in page.jobs:
                record, charged = job.record, sorted(job.charged_millis)
                yield [
                    *(getattr(record, name) for name in _FIELDS),
                    job.price.project,
                    iso_time(record.submit_time, visit.zone),
                    iso_time(job.start_time, visit.zone),
                    iso_time(job.end_time, visit.zone) if record.finished else "",
                    job.wall_seconds,
                    job.cpu_seconds,
                    job.gpu_seconds,
                    charged,
                    [hours_text(job.charged_millis[name]) for name in charged],
                    [hours_text(job.refunded_millis.get(name, 0)) for name in charged],
                    job.key,
                ]

    return download("jobs.csv", [*_CSV, "category", "charged_hours", "refunded_hours", "key"], rows())


@PAGE.route("/job")
def job(visit: Visit) -> str:
    request = query.ExplainJobRequest(job_id=visit.text("id"), selection=visit.selection())
    explanations = visit.ask(request, query.ExplainJobResponse).explanations
    return visit.render("job.html", explanations=explanations, state=_state)


def _request(visit: Visit) -> query.ListJobsRequest:
    return query.ListJobsRequest(
        selection=visit.selection(), job_ids=visit.names("job"), flagged=bool(visit.text("flagged"))
    )


def _read(visit: Visit, request: query.ListJobsRequest, wanted: int) -> tuple[list[query.Job], str]:
    """Returns up to `wanted` jobs, and the page token of the jobs that follow them."""
    runs: list[query.Job] = []
    read = 0
    while read < MAX_READ:
        request.page_size = min(max(wanted, read), MAX_READ - read)
        page = visit.ask(request, query.ListJobsResponse)
        read += request.page_size
        runs += page.jobs
        request.page_token = page.next_page_token
        if len(runs) >= wanted or not request.page_token:
            break
    if len(runs) > wanted:
        last = runs[wanted - 1]
        return runs[:wanted], position_token(Position(last.record.attempts[-1].end_time, last.key))
    return runs, request.page_token


def _column(visit: Visit, key: str, order: str) -> Column:
    label, style, _ = _COLUMNS[key]
    states: dict[str, Literal["ascending", "descending"]] = {key: "ascending", f"-{key}": "descending"}
    first = f"-{key}" if "number" in style or key == "end" else key
    turned = {key: f"-{key}", f"-{key}": key}.get(order, first)
    return Column(label, style, visit.url(sort=turned, page=None, after=None), states.get(order, ""))


def _state(job: query.Job) -> Badge:
    return Badge(job.record.state.lower().replace("_", " "), _TONES.get(job.record.state, "warn"))


def _row(visit: Visit, job: query.Job) -> list[object]:
    record, allocated = job.record, job.record.attempts[-1].allocated
    return [
        Link(record.job_id, flask.url_for("job", id=job.key)),
        record.name,
        record.cluster,
        Link(job.price.project, visit.url(project=job.price.project, page=None, after=None)),
        record.user,
        ", ".join(f"{hours(millis)} {category}" for category, millis in sorted(job.charged_millis.items())),
        _state(job),
        visit.moment(job.end_time) if record.finished else "",
        duration(job.wall_seconds),
        number(allocated.cpus),
        number(allocated.gpus) if allocated.gpus else "",
    ]
