"""The portal's pages on jobs: a list to filter, sort and download, a charge's explanation, and a quote."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from operator import attrgetter

import flask
from flask.typing import ResponseReturnValue

from gridtally.api.routing import MEMBERS
from gridtally.ledger.totals.job_figures import JobFigures
from gridtally.reports.jobs.time_limits import parse_time_limit
from gridtally.values import amounts
from gridtally.web.formatting import duration, hours, sentence
from gridtally.web.listings import Field, moment, stored_listing, text
from gridtally.web.page import Page, Visit
from gridtally.web.parameters import NONE, FilterError
from gridtally.web.summaries import charges_text, idle_seconds, job_link, job_state
from gridtally.web.tables import Badge
from gridtally_probe.errors import NotFoundError
from gridtally_probe.wire import query_pb2 as query
from gridtally_probe.wire import usage_pb2 as usage
from gridtally_probe.wire.overview_pb2 import CountJobsRequest, CountJobsResponse

PAGE = Page("Jobs", order=30, roles=MEMBERS)
MAX_EXPLAINED = 20


@PAGE.route("/jobs")
def jobs(visit: Visit) -> ResponseReturnValue:
    request = query.ListJobsRequest(
        selection=visit.selection(),
        filters=visit.filters(),
        job_ids=visit.names("job"),
        flagged=bool(visit.text("flagged")),
    )

    def read(order: str, token: str, size: int) -> tuple[Sequence[query.Job], str]:
        if total == 0:  # A store would look at every run before it found none.
            return [], ""
        request.sort, request.page_token, request.page_size = order, token, size
        page = visit.ask(request, query.ListJobsResponse)
        return page.jobs, page.next_page_token

    total = None
    if not (request.job_ids or request.flagged):
        asked = CountJobsRequest(selection=request.selection, filters=request.filters)
        total = counted.jobs if (counted := visit.ask(asked, CountJobsResponse)).HasField("jobs") else None
    empty = "No jobs yet. `gridtally import FILE` or a probe brings them in."
    if visit.caller.login:
        empty = "No jobs yet. A job appears here once it has started."
    table = stored_listing(
        visit,
        "Jobs",
        _fields(visit),
        read,
        empty=empty,
        total=total,
        sortable=JobFigures._fields,
        sort="-end",
    )
    if not table.rows and [name for name, _ in visit.given_filters()] == ["job"]:
        # A run's key, storage, and jobs that are void or set aside are in no list, but have an explanation.
        try:
            visit.ask(query.ExplainJobRequest(job_id=visit.text("job")), query.ExplainJobResponse)
        except NotFoundError as error:
            table = table._replace(empty=sentence(f"No job matches: {error}"))
        else:
            return flask.redirect(flask.url_for("job", id=visit.text("job")))
    return visit.render("jobs.html", table=table)


@PAGE.route("/jobs.csv")
def jobs_csv(visit: Visit) -> ResponseReturnValue:
    return jobs(visit)


@PAGE.route("/job")
def job(visit: Visit) -> str:
    explanations: Sequence[query.Explanation] = []
    if visit.text("id"):
        request = query.ExplainJobRequest(job_id=visit.text("id"), selection=visit.selection())
        explanations = visit.ask(request, query.ExplainJobResponse).explanations
    return visit.render(
        "job.html", explanations=explanations[:MAX_EXPLAINED], runs=len(explanations), state=_state
    )


@PAGE.route("/quote")
def quote(visit: Visit) -> str:
    answer = None
    if visit.text("time"):
        answer = visit.ask(query.QuoteJobRequest(record=_planned_job(visit)), query.QuoteJobResponse)
    return visit.render("quote.html", answer=answer)


def _planned_job(visit: Visit) -> usage.UsageRecord:
    try:
        seconds = parse_time_limit(visit.text("time"))
    except ValueError as error:
        raise FilterError("time", str(error)) from None
    size = usage.Resources(
        cpus=visit.number("cpus", 1, 10**7),
        nodes=visit.number("nodes", 1, 10**6),
        gpus=visit.number("gpus", 0, 10**6, least=0),
        memory_mib=1024 * visit.number("memory", 0, 10**7, least=0),
    )
    end = visit.now + seconds
    return usage.UsageRecord(
        site=visit.choice("site", visit.sites or ["local"]),
        cluster=visit.text("cluster") or "any",
        scheduler=usage.SCHEDULER_SLURM,
        local_id="quote",
        job_id="quote",
        submit_time=visit.now,
        finished=True,
        user=visit.caller.login or visit.caller.name,
        account=visit.text("project"),
        partition=visit.text("partition"),
        qos=visit.text("qos"),
        attempts=[usage.Attempt(start_time=visit.now, end_time=end, wall_seconds=seconds, allocated=size)],
    )


def _state(job: query.Job) -> Badge:
    if job.price.void or job.price.set_aside:
        return Badge("void" if job.price.void else "set aside", "warn")
    return job_state(job) if job.record.state else Badge(job.price.kind)


def _fields(visit: Visit) -> list[Field[query.Job]]:
    """A column that the store can sort has the name of its figure."""

    def shown(
        label: str, name: str, show: Callable[[query.Job], str], style: str = "number"
    ) -> Field[query.Job]:
        return Field(label, show, None, style, name, "page", is_optional=name != "charge")

    def narrowing(label: str, name: str, path: str) -> Field[query.Job]:
        value = attrgetter(path)
        return text(label, value, lambda job: visit.url(**{name: value(job) or NONE}), only="page")

    def refunds(job: query.Job) -> str:
        return ", ".join(
            f"{hours(part)} {name}" for name, part in sorted(job.refunded_millis.items()) if part
        )

    extra = {
        "gpu": shown("GPU time", "gpu", lambda job: f"{hours(1000 * job.gpu_seconds)} h"),
        "wait": shown(
            "Waited", "wait", lambda job: duration(job.record.attempts[0].start_time - job.record.submit_time)
        ),
        "wasted_cpu": shown(
            "Idle CPU time",
            "wasted_cpu",
            lambda job: "unknown" if (idle := idle_seconds(job)) is None else f"{hours(1000 * idle)} h",
        ),
        "submit": shown("Submitted", "submit", lambda job: visit.moment(job.record.submit_time), "time"),
        "start": shown("Start", "start", lambda job: visit.moment(job.start_time), "time"),
    }
    return [
        Field("Job", attrgetter("record.job_id"), job_link, only="page"),
        text("Name", attrgetter("record.name"), only="page", is_optional=True),
        narrowing("Project", "project", "price.project"),
        narrowing("User", "user", "record.user"),
        text("Cluster", attrgetter("record.cluster"), only="page"),
        Field("State", attrgetter("record.state"), job_state, only="page"),
        shown("End", "end", lambda job: visit.moment(job.end_time) if job.record.finished else "", "time"),
        shown("Elapsed", "wall", lambda job: duration(job.wall_seconds)),
        shown("Size", "size", _size),
        shown("Hours", "charge", charges_text),
        shown("Refunded", "refund", refunds),
        *(field for name, field in extra.items() if name == visit.text("sort").lstrip("-")),
        text("Flags", lambda job: "; ".join(job.price.flags), style="prose", only="page", is_optional=True),
        *(replace(field, only="download") for field in _download_fields(visit)),
    ]


def _size(job: query.Job) -> str:
    allocated = job.record.attempts[-1].allocated
    gpus = f", {amounts.count(allocated.gpus, 'GPU')}" if allocated.gpus else ""
    return amounts.count(allocated.cpus, "CPU") + gpus


def _download_fields(visit: Visit) -> list[Field[query.Job]]:
    """Each category has a column of its own too, less refunds, since different categories do not add up."""

    def by_category(job: query.Job, millis: Mapping[str, int]) -> float | str:
        figures = [amounts.hours(millis.get(name, 0)) for name in sorted(job.charged_millis)]
        return figures[0] if len(figures) == 1 else "; ".join(map(str, figures))

    def net(category: str) -> Field[query.Job]:
        def value(job: query.Job) -> float | None:
            if category not in job.charged_millis:
                return None
            return amounts.hours(job.charged_millis[category] - job.refunded_millis.get(category, 0))

        return Field(category, value, name=f"net_hours_{category}")

    of_record = ("job_id", "name", "site", "cluster", "user", "account", "partition", "qos", "state")
    return [
        *(Field(name, attrgetter(f"record.{name}")) for name in of_record),
        Field("project", attrgetter("price.project")),
        moment(visit, "submit", lambda job: job.record.submit_time),
        moment(visit, "start", lambda job: job.start_time),
        moment(visit, "end", lambda job: job.end_time if job.record.finished else 0),
        *(Field(name, attrgetter(name)) for name in ("wall_seconds", "cpu_seconds", "gpu_seconds")),
        Field("category", lambda job: "; ".join(sorted(job.charged_millis))),
        Field("charged_hours", lambda job: by_category(job, job.charged_millis)),
        Field("refunded_hours", lambda job: by_category(job, job.refunded_millis)),
        Field("key", attrgetter("key")),
        Field("flags", lambda job: "; ".join(job.price.flags)),
        Field("wasted_cpu_seconds", idle_seconds),
        *map(net, visit.categories),
    ]
