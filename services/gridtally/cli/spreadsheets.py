"""The options and the file reading that are common to the commands that take CSV or XLSX."""

from collections.abc import Sequence
from typing import Any

import click

from gridtally.cli.options import option_group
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


def _conventions(values: dict[str, Any]) -> dict[str, Any]:
    encoding, date_order, decimal, sheet = map(values.pop, ("encoding", "date_order", "decimal", "sheet"))
    return {"conventions": Conventions(encoding, date_order, _DECIMAL_MARKS[decimal], sheet)}


spreadsheet_options = option_group(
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
    click.option("--sheet", metavar="NAME", help="The sheet of an XLSX file.  [default: the one that fits]"),
    gather=_conventions,
)


def show_warnings(warnings: Sequence[str]) -> None:
    warn(*warnings[:MAX_ERRORS_SHOWN])
    if more := len(warnings[MAX_ERRORS_SHOWN:]):
        warn(f"and {more:,} more")
