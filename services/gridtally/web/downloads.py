"""Writes a table as a file that a spreadsheet opens rightly: XLSX, or CSV with commas or semicolons."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime
from decimal import Decimal
from itertools import chain, islice

import flask
from more_itertools import chunked

from gridtally.spreadsheets.writing import workbook_of
from gridtally_probe.errors import InputError
from gridtally_probe.output import spreadsheet_safe

FORMATS = {"xlsx": "Excel", "csv": "CSV", "semicolons": "CSV with ;"}
"""The last is for the countries that write a decimal comma."""
MAX_WORKBOOK_ROWS = 50_000
"""A workbook is made before it is sent, and this many rows take about ten seconds. CSV has no limit."""

Row = Sequence[object]


def download(name: str, columns: Sequence[str], rows: Iterable[Row], form: str = "csv") -> flask.Response:
    """Sends the rows in one of FORMATS. The first is read at once, so that a refusal is not a cut file."""
    rest = iter(rows)
    if form == "xlsx":
        taken = list(islice(rest, MAX_WORKBOOK_ROWS + 1))
        if len(taken) > MAX_WORKBOOK_ROWS:
            raise InputError(f"a workbook takes {MAX_WORKBOOK_ROWS:,} rows; narrow the filters, or take CSV")
        kind = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
        response = flask.Response(workbook_of(columns, taken), mimetype=kind)
    else:
        lines = _csv(chain([columns, *islice(rest, 1)], rest), "," if form == "csv" else ";")
        response = flask.Response(lines, mimetype="text/csv")
    filename = f"{name.removesuffix('.csv')}.{'xlsx' if form == 'xlsx' else 'csv'}"
    response.headers.set("Content-Disposition", "attachment", filename=filename)
    return response


def _csv(rows: Iterator[Row], separator: str) -> Iterator[str]:
    yield "\ufeff"  # Without this mark, Excel does not read the file as UTF-8.
    for chunk in chunked(rows, 1000):
        text = io.StringIO()
        writer = csv.writer(text, delimiter=separator)
        writer.writerows([_cell(value, separator) for value in row] for row in chunk)
        yield text.getvalue()


def _cell(value: object, separator: str) -> object:
    if isinstance(value, float | Decimal):
        digits = f"{Decimal(str(value)):f}"
        return digits if separator == "," else digits.replace(".", ",")
    if isinstance(value, date):
        return value.isoformat() if not isinstance(value, datetime) else value.isoformat(timespec="seconds")
    return spreadsheet_safe(value, ";" if separator == "," else ",")
