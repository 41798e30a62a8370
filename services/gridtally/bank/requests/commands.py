"""Defines `gridtally request`, with which leaders ask and operators answer."""

from collections.abc import Iterator
from typing import Any

import click

from gridtally.api.client import pages
from gridtally.bank.requests.rules import STATES
from gridtally.cli.decisions import decide, decision_options
from gridtally.cli.installation import Installation
from gridtally.cli.options import DATE
from gridtally.cli.output import Row, iso_time, output_option, row_of, show
from gridtally.values.amounts import hours
from gridtally.values.money import money_text
from gridtally_probe.output import printable
from gridtally_probe.wire import requests_pb2 as wire

number_argument = click.argument("number", type=click.IntRange(1, 10**12))
project_option = click.option("--project", required=True, type=printable, help="Ask for this project.")
category_option = click.option(
    "--category",
    metavar="NAME",
    type=printable,
    help="Ask for this category.  [default: the project's only one]",
)


@click.group()
def request() -> None:
    """Ask for hours, time or a refund as a project's leader, or answer as an operator.

    Both sides read the other's --reason, which has at most 2,000 characters. A project may have 20 open
    requests, and make 50 in a day.
    """


def _send(installation: Installation, request_type: Any, output: str, **fields: Any) -> None:
    terms = {name: fields.pop(name) for name in ("hours", "until", "percent") if name in fields}
    decide(installation, request_type(terms=terms, **fields), output)


@request.command("hours")
@click.argument("hours", type=printable)
@project_option
@category_option
@click.option("--until", type=DATE, help="Their last day.  [default: that of the present grants]")
@decision_options()
def ask_for_hours(installation: Installation, **fields: Any) -> None:
    """Ask for more hours."""
    _send(installation, wire.MakeRequestRequest, kind="hours", **fields)


@request.command("time")
@click.argument("until", metavar="DATE", type=DATE)
@project_option
@category_option
@decision_options()
def ask_for_time(installation: Installation, **fields: Any) -> None:
    """Ask to use until a later day the hours that the present grants leave."""
    _send(installation, wire.MakeRequestRequest, kind="time", **fields)


@request.command()
@click.argument("job_id", type=printable)
@click.option("--percent", metavar="NUMBER", type=printable, help="Ask for this share back.  [default: 100]")
@decision_options()
def dispute(installation: Installation, **fields: Any) -> None:
    """Dispute the charge of a job in a project that you lead."""
    _send(installation, wire.MakeRequestRequest, kind="dispute", **fields)


@request.command()
@number_argument
@decision_options(needs_reason=False)
def withdraw(installation: Installation, output: str, **fields: Any) -> None:
    """Take back an open request."""
    decide(installation, wire.WithdrawRequestRequest(**fields), output)


@request.command()
@number_argument
@click.option("--hours", metavar="NUMBER", type=printable, help="Grant these hours instead.")
@click.option("--until", type=DATE, help="Let the hours last until this day instead.")
@click.option("--percent", metavar="NUMBER", type=printable, help="Refund this share of the job instead.")
@decision_options()
def approve(installation: Installation, **fields: Any) -> None:
    """Approve a request, and book its grant or refund in the same journal entry."""
    _send(installation, wire.ApproveRequestRequest, **fields)


@request.command()
@number_argument
@decision_options()
def decline(installation: Installation, output: str, **fields: Any) -> None:
    """Decline a request."""
    decide(installation, wire.DeclineRequestRequest(**fields), output)


_COLUMNS = ["number", "time", "who", "project", "kind", "summary", "reason", "state", "job_id", "note"]
_EFFECT = [
    "category",
    "unit",
    "effect_hours",
    "worth",
    "amounts",
    "balance_date",
    "before_hours",
    "after_hours",
]
_ANSWER = ["answer_number", "answered", "answered_by", "answer", "answer_reason"]


@request.command("list")
@click.option(
    "--project", "projects", multiple=True, metavar="NAME", type=printable, help="Take this project's."
)
@click.option("--state", "states", multiple=True, type=click.Choice(STATES), help="Take those in this state.")
@output_option
def list_requests(installation: Installation, output: str, **filters: Any) -> None:
    """List the requests, the open ones first.

    An open request shows what approving it would do: the hours, their worth before tax, and the remaining
    hours before and after. A job that was charged to two categories has a row for each.
    """
    answers = pages(installation.client, wire.ListRequestsRequest(**filters), wire.ListRequestsResponse)
    rows = [row for page in answers for item in page.requests for row in _rows(item)]
    table = ["number", "project", "state", "summary", "effect_hours", "worth", "before_hours", "after_hours"]
    filled = [name for name in [*table, "reason", "answer_reason", "note"] if any(row[name] for row in rows)]
    empty = "No request matches." if any(filters.values()) else "No requests."
    show(rows, [*_COLUMNS, *_EFFECT, *_ANSWER], output, table=filled, empty=empty)


def _rows(item: wire.ProjectRequest) -> Iterator[Row]:
    answer = item.answer
    cells = (answer.number, iso_time(answer.time), answer.who, answer.summary, answer.reason)
    row = row_of(item, _COLUMNS) | {name: cell or None for name, cell in zip(_ANSWER, cells, strict=True)}
    if not item.effects:
        yield row | dict.fromkeys(_EFFECT) | {"category": item.category or None, "amounts": {}}
    for effect in item.effects:
        amounts = sorted(effect.amounts.items())
        yield row | row_of(
            effect,
            _EFFECT,
            effect_hours=hours(effect.millis),
            worth=", ".join(f"{money_text(amount)} {currency}" for currency, amount in amounts),
            amounts={currency: float(amount) for currency, amount in amounts},
        )
