"""Prints a command's rows as a table, JSON or CSV."""

import csv
import json
import sys
from collections.abc import Iterable, Mapping, Sequence

import click

Row = Mapping[str, object]


def print_rows(rows: Iterable[Row], columns: Sequence[str], output: str) -> None:
    if output == "json":
        click.echo(json.dumps(list(rows), indent=2))
    elif output == "csv":
        writer = csv.writer(sys.stdout)
        writer.writerow(columns)
        writer.writerows([_inert(_text(row[column])) for column in columns] for row in rows)
    elif lines := [[_text(row[column]) for column in columns] for row in rows]:
        lines.insert(0, [column.replace("_", " ").upper() for column in columns])
        widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
        for line in lines:
            click.echo("  ".join(map(str.ljust, line, widths)).rstrip())


def printable(text: str) -> str:
    """Job names and reasons hold users' text, which must not steer a terminal."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def _text(value: object) -> str:
    if isinstance(value, list):
        value = "; ".join(value)
    return "" if value is None else printable(str(value))


def _inert(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
