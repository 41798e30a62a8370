"""The options and the file reading that are common to the commands that take CSV or XLSX."""

import functools
from collections.abc import Sequence
from typing import Any

import click

from gridtally.cli.options import Command, with_options
from gridtally.cli.output import warn
from gridtally.spreadsheets.cells import DATE_ORDERS
from gridtally.spreadsheets.tables import Conventions
from gridtally.values.models import MAX_ERRORS_SHOWN

_DECIMAL_MARKS = {"point": ".", "comma": ",", None: None}

label_option = click.option(
    "--label",
    "labels",
    multiple=True,
    metavar="COLUMN",
    help="Keep this column as a label of each project; may be repeated. Columns called label.NAME, funder, "
    "field, cost centre, institution, organisation or department always are.",
)


def spreadsheet_options(command: Command) -> Command:
    """Adds --date-order, --decimal, --encoding and --sheet. The command receives them as `conventions`."""

    @functools.wraps(command)
    def reading(*args: Any, encoding: str, date_order: str | None, decimal: str | None, **values: Any) -> Any:
        conventions = Conventions(encoding, date_order, _DECIMAL_MARKS[decimal], values.pop("sheet"))
        return command(*args, conventions=conventions, **values)

    options = [
        click.option(
            "--date-order",
            type=click.Choice(DATE_ORDERS, case_sensitive=False),
            help="How to read 01/02/2026.  [default: as the file's other dates show]",
        ),
        click.option(
            "--decimal",
            type=click.Choice(["point", "comma"], case_sensitive=False),
            help="The decimal mark.  [default: as the file's other numbers show]",
        ),
        click.option("--encoding", default="utf-8", show_default=True, help="The encoding, such as cp1252."),
        click.option(
            "--sheet", metavar="NAME", help="The sheet of an XLSX file.  [default: the one that fits]"
        ),
    ]
    return with_options(reading, options)


def show_warnings(warnings: Sequence[str]) -> None:
    warn(*warnings[:MAX_ERRORS_SHOWN])
    if more := len(warnings[MAX_ERRORS_SHOWN:]):
        warn(f"and {more:,} more")
