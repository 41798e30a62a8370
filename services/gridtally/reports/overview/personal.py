"""A researcher's first page: what they can still run, what they wasted, and why their jobs wait."""

from collections.abc import Iterator, Sequence

import flask
from more_itertools import map_reduce

from gridtally.values.amounts import TIB_HOURS, count
from gridtally.values.days import day_text
from gridtally.web.formatting import duration, hours, number, percent
from gridtally.web.listings import Field, amount, listing, moment, plain_table, text
from gridtally.web.page import Visit
from gridtally.web.summaries import (
    alerts_table,
    charges_text,
    idle_seconds,
    job_link,
    job_state,
    outlook,
    project_url,
)
from gridtally.web.tables import Badge, Column, Link, Table
from gridtally_probe.wire import overview_pb2 as wire
from gridtally_probe.wire import query_pb2 as query
from gridtally_probe.wire.efficiency_pb2 import GetEfficiencyRequest, GetEfficiencyResponse
from gridtally_probe.wire.fairshare_pb2 import FairShareRow, GetFairShareRequest, GetFairShareResponse

DAYS = 30
JOBS = 5


def personal_page(visit: Visit, projects: Sequence[str]) -> str:
    mine = query.Selection(users=[visit.caller.login])
    latest = visit.ask(query.ListJobsRequest(selection=mine, page_size=JOBS), query.ListJobsResponse).jobs
    answer = wire.ListAllBalancesResponse()
    if projects:
        answer = visit.ask(wire.ListAllBalancesRequest(), wire.ListAllBalancesResponse)
    visible = [*answer.all.balances, *(query.Balance(project=name) for name in answer.idle_projects)]
    balances = [balance for balance in visible if balance.project in projects]
    mine.from_date, mine.to_date = day_text(visit.today - DAYS + 1), day_text(visit.today)
    request = GetEfficiencyRequest(selection=mine)
    waste = visit.ask(request, GetEfficiencyResponse).rows if latest else ()
    return visit.render(
        "personal.html",
        warnings=answer.all.warnings,
        allowances=_allowances(visit, balances),
        period=mine,
        waste=dict(waste[0].figures) if waste else None,
        wasteful=_wasteful(visit, mine),
        waiting=_waiting(visit, balances) if balances else None,
        latest=_latest(visit, latest),
        alerts=alerts_table(visit, query.Selection()) if balances else None,
    )


def _named_jobs(fields: Sequence[Field[query.Job]], jobs: Sequence[query.Job], empty: str = "") -> Table:
    name: Field[query.Job] = text("Name", lambda job: job.record.name, is_optional=True)
    return plain_table([Field("Job", job_link), name, *fields], jobs, empty)


def _latest(visit: Visit, jobs: Sequence[query.Job]) -> Table:
    fields: list[Field[query.Job]] = [
        text("Project", lambda job: job.price.project),
        Field("State", job_state),
        moment(visit, "End", lambda job: job.end_time if job.record.finished else 0),
        text("Hours", charges_text, style="number"),
    ]
    return _named_jobs(fields, jobs, "None yet. A job appears here once it has started.")


def _left_of_cap(balance: query.Balance, login: str) -> int | None:
    return next((cap.cap_millis - cap.used_millis for cap in balance.caps if cap.login == login), None)


def _allowances(visit: Visit, balances: Sequence[query.Balance]) -> Table:
    login = visit.caller.login

    def usable(balance: query.Balance) -> int:
        cap = _left_of_cap(balance, login)
        most = balance.available_millis if cap is None else min(balance.available_millis, cap)
        return 0 if balance.suspended else max(most, 0)

    def cap_text(balance: query.Balance) -> str:
        caps = (cap for cap in balance.caps if cap.login == login)
        return "".join(f"{hours(cap.used_millis)} of {hours(cap.cap_millis)} used" for cap in caps)

    def state(balance: query.Balance) -> Badge:
        is_capped = not usable(balance) and balance.available_millis > 0 and not balance.suspended
        return Badge("your cap is reached", "bad") if is_capped else outlook(balance)

    def unit(balance: query.Balance) -> str:
        return balance.unit

    fields: list[Field[query.Balance]] = [
        text("Project", lambda balance: balance.project, lambda balance: project_url(balance.project)),
        text("Category", lambda balance: balance.category),
        amount("Hours you can use", usable, unit),
        amount("Left in the project", lambda balance: balance.remaining_millis, unit),
        amount("Held by running jobs", lambda balance: balance.held_millis, unit),
        text("Your cap", cap_text, is_optional=True),
        text("Until", lambda balance: balance.to_date if balance.grant_ids else ""),
        Field("Outlook", lambda balance: state(balance).text, state),
    ]
    empty = f"You are not a member of any project yet. Ask the project's leader to add `{login}`."
    return listing(visit, "What you can run", fields, balances, empty=empty, key="hours", size=12)


def _wasteful(visit: Visit, mine: query.Selection) -> Table:
    request = query.ListJobsRequest(selection=mine, sort="-wasted_cpu", page_size=JOBS)
    fields: list[Field[query.Job]] = [
        amount("Idle CPU hours", lambda job: 1000 * (idle_seconds(job) or 0)),
        text(
            "CPUs used",
            lambda job: percent(job.record.used_cpu_millis / 1000, job.cpu_seconds),
            style="number",
        ),
    ]
    return _named_jobs(
        fields, [job for job in visit.ask(request, query.ListJobsResponse).jobs if idle_seconds(job)]
    )


def _waiting(visit: Visit, balances: Sequence[query.Balance]) -> Table:
    login = visit.caller.login
    shares = visit.ask(GetFairShareRequest(), GetFairShareResponse).rows
    standings = map_reduce((row for row in shares if row.user in ("", login)), lambda row: row.project)
    listed = visit.ask(wire.ListQueuesRequest(), wire.ListQueuesResponse).queues
    queues = map_reduce(listed, lambda queue: queue.project)
    rows = []
    for project, own in map_reduce(balances, lambda balance: balance.project).items():
        reasons = [*_obstacles(own, login), *_standing(standings.get(project, ()))]
        reasons += [_queue_sentence(visit, queue) for queue in queues.get(project, ())]
        link = Link(project, flask.url_for("fairshare", project=project))
        rows.append([link, " ".join(reasons) or "Nothing in the books delays its jobs."])
    return Table(["Project", Column("What the books know", "prose")], rows)


def _obstacles(balances: Sequence[query.Balance], login: str) -> Iterator[str]:
    if balances[0].suspended:
        yield "The project is suspended."
    if not any(balance.grant_ids for balance in balances):
        yield "It has no valid grant."
    for balance in balances:
        if not balance.grant_ids or balance.unit == TIB_HOURS:
            continue
        if balance.remaining_millis <= 0:
            yield f"Its {balance.category} hours are used up."
        elif balance.available_millis <= 0:
            yield f"Running jobs hold all its {balance.category} hours."
        if (left := _left_of_cap(balance, login)) is not None and left <= 0:
            yield f"You have reached your cap of {balance.category} hours."


def _standing(rows: Sequence[FairShareRow]) -> Iterator[str]:
    for row in rows:
        if row.level == "project" and row.standing in ("over", "under", "even"):
            effect = {"over": "lowers its priority", "under": "raises its priority", "even": "is in line"}
            yield (
                f"It had {percent(row.usage)} of the recent usage, for a share of {percent(row.share)}, "
                f"which {effect[row.standing]}."
            )
        elif row.level == "user" and row.standing == "over":
            yield "You have lately used more than your own share."


def _queue_sentence(visit: Visit, queue: wire.ProjectQueue) -> str:
    free = f", and {number(queue.free_cpus)} of {number(queue.cpus)} CPUs were free" if queue.cpus else ""
    return (
        f"On {queue.cluster}, {duration(visit.now - queue.time)} ago, it had "
        f"{count(queue.queued_jobs, 'job')} waiting and {number(queue.running_jobs)} running{free}."
    )
