"""The forms with which an operator refunds jobs, moves them, and closes a month."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import flask

from gridtally.api.routing import OPERATORS
from gridtally.values.days import month_before, month_text
from gridtally.values.money import money_text
from gridtally.web.formatting import hours
from gridtally.web.forms import OPTIONAL_REASON, REASON, Form, Input, Values, form_route, job_facts, words
from gridtally.web.page import Page, Visit
from gridtally.web.tables import Column, Number, Table
from gridtally_probe.errors import InputError
from gridtally_probe.wire import admin_pb2 as admin
from gridtally_probe.wire.invoices_pb2 import CloseMonthRequest, CloseMonthResponse
from gridtally_probe.wire.query_pb2 import Selection

PAGE = Page("", order=0, roles=OPERATORS)
_CHOICE = [
    Input(
        "jobs", "Job ids", "Separate them with commas. Or leave this empty, and describe an incident below."
    ),
    Input("from", "Incident from", "Give a date, or a time such as 2026-01-15 08:00."),
    Input("to", "Incident to"),
    Input("nodes", "Only on these nodes", "For example cpu[2-3],gv1."),
    Input("project", "Only in this project"),
]


def _job_form(
    visit: Visit, verb: str, inputs: Sequence[Input], request: Callable[[admin.JobChoice, Values], Any]
) -> Form:
    """The form is about the job in its URL, or else asks which jobs are meant."""
    if key := visit.text("job"):
        job, facts = job_facts(visit, key)
        return Form(
            f"{verb} job {job.record.job_id}",
            [*inputs, REASON],
            lambda values: request(admin.JobChoice(job_ids=[key]), values),
            flask.url_for("job", id=key),
            facts=facts,
        )

    def chosen(values: Values) -> Any:
        if not (values["jobs"] or values["from"] or values["to"]):
            raise InputError("jobs: name at least one, or give both ends of an incident")
        selection = Selection(projects=words(values["project"]), sites=words(values.get("site", "")))
        jobs = admin.JobChoice(job_ids=words(values["jobs"]), selection=selection, hosts=values["nodes"])
        jobs.window_start, jobs.window_end = values["from"], values["to"]
        return request(jobs, values)

    sites = {"": "All"} | {name: name for name in visit.sites}
    site = [Input("site", "Only at this site", options=sites)] if len(visit.sites) > 1 else []
    return Form(f"{verb} jobs", [*_CHOICE, *site, *inputs, REASON], chosen, flask.url_for("operations"))


@PAGE.offer("Refund", "job")
@PAGE.offer("Refund jobs", "centre")
@form_route(PAGE, "/refund", OPERATORS)
def refund_jobs(visit: Visit) -> Form:
    def request(jobs: admin.JobChoice, values: Values) -> admin.RefundJobsRequest:
        return admin.RefundJobsRequest(
            jobs=jobs, percent=values["percent"], overlap=bool(values.get("overlap"))
        )

    share = Input(
        "percent", "Percent", "Earlier refunds count towards this share.", required=True, default="100"
    )
    overlap = Input("overlap", "Refund only the time within the incident", kind="checkbox")
    return _job_form(visit, "Refund", [share] if visit.text("job") else [share, overlap], request)


@PAGE.offer("Move", "job")
@PAGE.offer("Move jobs", "centre")
@form_route(PAGE, "/move", OPERATORS)
def move_jobs(visit: Visit) -> Form:
    def request(jobs: admin.JobChoice, values: Values) -> admin.MoveJobsRequest:
        return admin.MoveJobsRequest(jobs=jobs, project=values["target"])

    return _job_form(visit, "Move", [Input("target", "Charge to the project", required=True)], request)


@PAGE.offer("Close a month", "centre")
@PAGE.offer("Close this period", "month")
@form_route(PAGE, "/close", OPERATORS)
def close_month(visit: Visit) -> Form:
    def request(values: Values) -> CloseMonthRequest:
        idle = words(values["idle"])
        return CloseMonthRequest(month=values["period"], force=bool(values["force"]), idle_clusters=idle)

    last_month = month_before(month_text(visit.today))
    inputs = [
        Input(
            "period",
            "Month",
            "Or a quarter (2026-Q1) or a year. Closing cannot be undone.",
            required=True,
            default=last_month,
        ),
        Input(
            "idle", "Idle clusters", "Name as SITE/CLUSTER those that ran nothing after their last record."
        ),
        Input(
            "force", "Close in spite of obstacles", "What comes later goes on the next invoice.", "checkbox"
        ),
        OPTIONAL_REASON,
    ]
    return Form("Close a month", inputs, request, flask.url_for("operations"), preview=_closing_cards)


def _closing_cards(_: Visit, response: CloseMonthResponse) -> Iterator[tuple[str, Table]]:
    if response.obstacles:
        rows = [[obstacle.cause, obstacle.remedy.replace("`", "")] for obstacle in response.obstacles]
        yield "Obstacles", Table([Column("Cause", "prose"), Column("Remedy", "prose")], rows)
    if response.outcome.digest:
        figures = ("Charged", "Adjusted", "Refunded", "Without a price", "Amount before tax")
        rows = [
            [
                *row.keys,
                *(
                    hours(millis, row.unit)
                    for millis in (row.charged_millis, sum(row.adjustment_millis.values()))
                ),
                *(hours(millis, row.unit) for millis in (row.refunded_millis, row.unpriced_millis)),
                ", ".join(
                    f"{money_text(amount)} {currency}" for currency, amount in sorted(row.amounts.items())
                ),
            ]
            for row in response.invoice.rows
        ]
        columns: list[Column | str] = [*map(str.capitalize, response.invoice.by), *map(Number, figures)]
        yield "Hours and money to bill", Table(columns, rows, "There is nothing to bill in this period.")
