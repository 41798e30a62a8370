"""The portal's pages on projects: all balances, and one project's grants, members and invoices."""

from collections.abc import Sequence
from decimal import Decimal

import flask

from gridtally.api.routing import MEMBERS
from gridtally.ledger.requests import day_from
from gridtally.reports.balances.restrictions import restriction_sentences
from gridtally.values.amounts import HOURS_PER_MONTH, MILLIS_PER_HOUR, TIB_HOURS, hours_text
from gridtally.values.days import day_text, month_before
from gridtally.web import charts
from gridtally.web.downloads import download
from gridtally.web.formatting import hours, number
from gridtally.web.page import Page, Visit
from gridtally.web.summaries import alerts_table, balances_table, outlook
from gridtally.web.tables import Badge, Column, Link, Number, Table
from gridtally_probe.errors import InputError
from gridtally_probe.wire import invoices_pb2 as invoices
from gridtally_probe.wire import portal_pb2 as wire
from gridtally_probe.wire import query_pb2 as query
from gridtally_probe.wire.admin_pb2 import JournalEntry

PAGE = Page("Projects", order=20, roles=MEMBERS)
PROJECTS = 50
POINTS = 73
MONTHS = 3


@PAGE.route("/projects")
def projects(visit: Visit) -> str:
    page = visit.number("page", 1, 10**6)
    request = query.GetBalancesRequest(
        projects=visit.names("project"),
        categories=visit.names("category"),
        at=visit.date("at"),
        federated=True,
        page_size=PROJECTS,
        page_token=str((page - 1) * PROJECTS),
    )
    answer = visit.ask(request, query.GetBalancesResponse)
    empty = "No grant or usage around this date. Choose another, or make a grant with `gridtally grant`."
    return visit.render(
        "projects.html",
        warnings=answer.warnings,
        balances=balances_table(visit, answer.balances, empty),
        links=visit.pager("page", page, more=bool(answer.next_page_token)),
    )


@PAGE.route("/project")
def project(visit: Visit) -> str:
    request = query.GetBalancesRequest(
        projects=[_name(visit)], at=visit.date("at"), with_users=True, federated=True
    )
    answer = visit.ask(request, query.GetBalancesResponse)
    name = next(
        (balance.project for balance in answer.balances), _name(visit)
    )  # The URL may give its number.
    history = visit.ask(
        wire.GetProjectHistoryRequest(project=name, at=request.at), wire.GetProjectHistoryResponse
    )

    def told(lines: Sequence[JournalEntry]) -> list[list[str]]:
        return [[visit.moment(line.time), line.summary + _author(line)] for line in lines]

    by_category = {balance.category: balance for balance in answer.balances}
    return visit.render(
        "project.html",
        name=name,
        history=history,
        answer=answer,
        restrictions=list(restriction_sentences(answer.balances)),
        outlook=outlook,
        balances=balances_table(
            visit, answer.balances, "No grant or usage around this date. Choose another."
        ),
        burn_downs=[
            _burn_down(by_category[burn.category], burn)
            for burn in history.burn_downs
            if burn.category in by_category
        ],
        members=_members(history.members, answer.balances),
        refunds=Table(
            ["When", Column("Refund", "prose")],
            told(history.refunds),
            "None. An operator refunds a job with `gridtally refund`.",
        ),
        journal=Table(["When", Column("Change", "prose")], told(history.journal), ""),
        invoices=_invoices(visit, name, history.at[:7]),
        alerts=alerts_table(visit, query.Selection(projects=[name])),
    )


@PAGE.route("/invoice.csv")
def invoice_csv(visit: Visit) -> flask.Response:
    request = invoices.GetInvoiceRequest(
        month=visit.text("month"), projects=[_name(visit)], by=["project", "user"]
    )
    invoice = visit.ask(request, invoices.GetInvoiceResponse).invoice
    columns = ["month", *invoice.by, "charged_hours", "adjustment_hours", "refunded_hours"]
    rows = ([invoice.month, *row.keys, *map(float, map(hours_text, _figures(row)))] for row in invoice.rows)
    return download(f"invoice-{invoice.month}.csv", columns, rows)


def _author(line: JournalEntry) -> str:
    return (f" by {line.who}" if line.who else "") + (f": {line.reason}" if line.reason else "")


def _name(visit: Visit) -> str:
    if not visit.text("name"):
        raise InputError("name a project, or choose one under Projects")
    return visit.text("name")


def _burn_down(balance: query.Balance, burn: wire.BurnDown) -> tuple[charts.Chart, str]:
    """Returns a chart of the hours left at the end of each day, and a sentence that sums it up."""
    first, left, known = day_from(burn.from_date, 0), burn.remaining_millis, burn.past_days - 1
    start, end = day_from(balance.from_date, 0) - first, day_from(balance.to_date, 0) - first
    runs_out = day_from(balance.exhaustion_date, first + len(left)) - first
    # Points count days from the first. The forecast starts on the last known day, and ends when it runs out.
    fixed = {day for day in (0, known, runs_out, len(left) - 1) if 0 <= day < len(left)}
    even = (index * len(left) // POINTS for index in range(POINTS))
    points = sorted(
        fixed | {day for day in even if min(abs(day - f) for f in fixed) > len(left) / POINTS / 2}
    )

    def pace(day: int) -> int:
        return balance.granted_millis * max(end - max(day, start - 1), 0) // (end - start + 1)

    is_storage = balance.unit == TIB_HOURS
    size, word = (MILLIS_PER_HOUR * HOURS_PER_MONTH, "TiB-months") if is_storage else (MILLIS_PER_HOUR, "h")
    past = [left[day] / size if day <= known else None for day in points]
    forecast = [max(left[day], 0) / size if known <= day <= runs_out else None for day in points]
    chart = charts.lines(
        balance.category if is_storage else f"{balance.category} hours",
        f"{word if is_storage else balance.unit} left",
        "Date",
        [day_text(first + day) for day in points],
        [
            charts.ChartSeries("Left", past),
            charts.ChartSeries("Forecast", forecast, "dashed", colour=3),
            charts.ChartSeries("Even pace", [pace(day) / size for day in points], "guide"),
        ],
    )
    if balance.remaining_millis <= 0:
        outcome = f"They ran out on {balance.exhaustion_date}."
    else:
        fate = f"run out on {balance.exhaustion_date}" if balance.exhaustion_date else "last until they end"
        outcome = f"At the recent {number(balance.burn_millis / size)} {word} a day they {fate}."
    gap = balance.remaining_millis - pace(known)
    side = "more" if gap < 0 else "less"
    return chart, f"{number(abs(gap) / size)} {word} {side} spent than at an even pace. {outcome}"


def _members(members: Sequence[wire.ProjectMember], balances: Sequence[query.Balance]) -> Table:
    """Lists the project's registered members, and anyone else who was charged to it."""
    balances = [balance for balance in balances if balance.unit != TIB_HOURS]  # Storage has no users.
    used = [{share.user: share.used_millis for share in balance.users} for balance in balances]
    names = {share.user: share.name for balance in balances for share in balance.users}
    names |= {member.login: member.name for member in members}
    roles = {member.login: "leader" for member in members if member.is_leader}
    figures = [Number(f"{balance.category} hours") for balance in balances]
    rows = [
        [login, name, roles.get(login, ""), *(hours(millis.get(login, 0)) for millis in used)]
        for login, name in sorted(names.items())
    ]
    empty = "Nobody yet. List them under the project's `members` in the site file."
    return Table(["Login", Column("Name", "minor"), "Role", *figures], rows, empty)


def _invoices(visit: Visit, name: str, month: str) -> Table:
    rows: list[list[object]] = []
    for _ in range(MONTHS):
        request = invoices.GetInvoiceRequest(month=month, projects=[name])
        invoice = visit.ask(request, invoices.GetInvoiceResponse).invoice
        state = Badge("closed", "good") if invoice.HasField("closing") else Badge("open")
        link = Link("CSV", flask.url_for("invoice_csv", name=name, month=month))
        for row in invoice.rows:
            amounts = (f"{Decimal(amount):,} {currency}" for currency, amount in sorted(row.amounts.items()))
            rows.append(
                [
                    month,
                    state,
                    row.keys[-1],
                    *(hours(millis, row.unit) for millis in _figures(row)),
                    ", ".join(amounts),
                    link,
                ]
            )
        if month <= "1970-01":
            break
        month = month_before(month)
    figures = [Number("Charged"), Number("Adjusted", "number minor"), Number("Refunded", "number minor")]
    figures += [Number("Amount"), Number("By user", "number minor")]
    empty = f"Nothing to invoice in these {MONTHS} months. Choose an earlier date above."
    return Table(["Month", Column("State", "minor"), "Category", *figures], rows, empty)


def _figures(row: invoices.InvoiceRow) -> tuple[int, int, int]:
    return row.charged_millis, sum(row.adjustment_millis.values()), row.refunded_millis
