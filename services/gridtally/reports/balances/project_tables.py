"""The tables of a project's page: its grants, members, refunds and latest invoices."""

from collections.abc import Sequence
from decimal import Decimal

import flask

from gridtally.values.amounts import TIB_HOURS, hours
from gridtally.values.days import month_before
from gridtally.web import formatting
from gridtally.web.listings import Field, amount, listing, moment, stored_listing, text
from gridtally.web.page import Visit
from gridtally.web.summaries import job_link
from gridtally.web.tables import Badge, Link, Number, Table
from gridtally_probe.wire import overview_pb2 as overview
from gridtally_probe.wire import query_pb2 as query
from gridtally_probe.wire.invoices_pb2 import GetInvoiceRequest, GetInvoiceResponse
from gridtally_probe.wire.portal_pb2 import ProjectMember

MONTHS = 3


def grants_table(visit: Visit, project: str, day: str) -> Table:
    def state(grant: query.GrantInfo) -> Badge:
        if grant.from_date > day:
            return Badge("to come")
        return Badge("valid", "good") if grant.to_date >= day else Badge("ended")

    fields: list[Field[query.GrantInfo]] = [
        text("Grant", lambda grant: grant.id),
        text("Category", lambda grant: grant.category),
        text("From", lambda grant: grant.from_date),
        text("To", lambda grant: grant.to_date),
        amount(
            "Granted", lambda grant: grant.granted_millis, lambda grant: visit.units.get(grant.category, "h")
        ),
        text("Only at", lambda grant: ", ".join(grant.sites), is_optional=True),
        Field("State", lambda grant: state(grant).text, state),
    ]
    request = query.ListGrantsRequest(projects=[project], federated=True)
    grants = visit.ask(request, query.ListGrantsResponse).grants
    empty = "This project has never had a grant."
    return listing(visit, "Grants", fields, grants, empty=empty, sort="-to", key="grants", size=10)


def members_table(visit: Visit, members: Sequence[ProjectMember], balances: Sequence[query.Balance]) -> Table:
    """Lists the project's registered members, and anyone else who was charged to it."""
    balances = [balance for balance in balances if balance.unit != TIB_HOURS]  # Storage has no users.
    names = {share.user: share.name for balance in balances for share in balance.users}
    names |= {member.login: member.name for member in members}
    leaders = {member.login for member in members if member.is_leader}

    def figure(label: str, millis: dict[str, int]) -> Field[str]:
        return amount(label, lambda login: millis.get(login, 0))

    fields: list[Field[str]] = [
        text("Login", str),
        text("Name", names.__getitem__, is_optional=True),
        text("Role", lambda login: "leader" if login in leaders else ""),
    ]
    for balance in balances:
        fields.append(
            figure(f"{balance.category} hours", {row.user: row.used_millis for row in balance.users})
        )
        if balance.refunded_millis:
            refunds = {row.user: row.refunded_millis for row in balance.users}
            fields.append(figure(f"{balance.category} refunded", refunds))
    empty = "The project has no members yet."
    return listing(visit, "Members", fields, sorted(names), empty=empty, key="members", size=20)


def refunds_table(visit: Visit, project: str) -> Table:
    """Lists the refunded jobs that the caller may see, with the largest refund first."""
    selection = query.Selection(projects=[project], to_date=visit.date("at"))

    def read(_: str, token: str, size: int) -> tuple[Sequence[overview.RefundedJob], str]:
        request = overview.ListRefundedJobsRequest(selection=selection, page_token=token, page_size=size)
        page = visit.ask(request, overview.ListRefundedJobsResponse)
        return page.refunds, page.next_page_token

    def parts(refund: overview.RefundedJob) -> list[tuple[str, int]]:
        return sorted(part for part in refund.job.refunded_millis.items() if part[1])

    def in_category(name: str) -> Field[overview.RefundedJob]:
        def value(refund: overview.RefundedJob) -> float | None:
            return hours(refund.job.refunded_millis.get(name, 0)) or None

        return Field(name, value, name=f"refunded_hours_{name}", only="download")

    fields: list[Field[overview.RefundedJob]] = [
        Field("Job", lambda refund: refund.job.record.job_id, lambda refund: job_link(refund.job)),
        text("Member", lambda refund: refund.job.record.user),
        text(
            "Hours",
            lambda refund: ", ".join(f"{formatting.hours(millis)} {name}" for name, millis in parts(refund)),
            style="number",
            only="page",
        ),
        *map(in_category, visit.categories),
        moment(visit, "When", lambda refund: refund.time),
        text("Who", lambda refund: refund.who),
        text("Why", lambda refund: refund.reason, style="prose"),
    ]
    empty = (
        "No job that you may see has been refunded." if visit.caller.login else "No job has been refunded."
    )
    return stored_listing(visit, "Refunds", fields, read, empty=empty, total=None, key="refunds", size=20)


def invoices_table(visit: Visit, project: str, month: str) -> Table:
    rows: list[list[object]] = []
    for _ in range(MONTHS):
        invoice = visit.ask(GetInvoiceRequest(month=month, projects=[project]), GetInvoiceResponse).invoice
        state = Badge("closed", "good") if invoice.HasField("closing") else Badge("open")
        link = Link("CSV", flask.url_for("invoice_csv", name=project, month=month))
        for row in invoice.rows:
            adjusted = sum(row.adjustment_millis.values())
            millis = row.charged_millis, adjusted, row.refunded_millis, row.unpriced_millis
            money = (f"{Decimal(amount):,} {currency}" for currency, amount in sorted(row.amounts.items()))
            figures = (formatting.hours(part, row.unit) for part in millis)
            rows.append([month, state, row.keys[-1], *figures, ", ".join(money), link])
        if month <= "1970-01":
            break
        month = month_before(month)
    columns = map(Number, ("Charged", "Adjusted", "Refunded", "Unpriced", "Amount", "By user"))
    return Table(
        ["Month", "State", "Category", *columns], rows, f"Nothing to invoice in these {MONTHS} months."
    )
