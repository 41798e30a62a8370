"""Prints a command's rows as a table, JSON or CSV."""

import csv
import json
import re
import sys
import unicodedata
from collections.abc import Iterable, Mapping, Sequence

import click

Row = Mapping[str, object]
_FORMULA_AFTER = {sign: re.compile(rf'{sign}(?=[\s"]*(?:[=@]|[+-](?![\d.]+(?:{sign}|$))))') for sign in ",;"}
"""These find a separator before a formula. A plain number with a sign is none."""

output_option = click.option(
    "--output", "-o", type=click.Choice(["table", "json", "csv"], case_sensitive=False), default="table"
)


def show(
    rows: Iterable[Row], columns: Sequence[str], output: str, *, table: Sequence[str] = (), empty: str = ""
) -> None:
    """Prints rows. A table shows only the `table` columns, or the message `empty` if it has no rows."""
    if output == "json":
        separator = "["
        for row in rows:
            # Unlike msgspec, json escapes all but ASCII, so users' text cannot steer a terminal.
            sys.stdout.write(f"{separator}\n  {json.dumps({name: row[name] for name in columns})}")
            separator = ","
        print("[]" if separator == "[" else "\n]")
    elif output == "csv":
        writer = csv.writer(sys.stdout)
        writer.writerow(columns)
        writer.writerows([spreadsheet_safe(row[name]) for name in columns] for row in rows)
    elif all_rows := list(rows):
        _print_table(all_rows, table or columns)
    elif empty:
        click.echo(empty, err=True)


def _print_table(rows: list[Row], columns: Sequence[str]) -> None:
    cells = []
    for name in columns:
        texts = [name.replace("_", " ").upper(), *(format_cell(row[name]) for row in rows)]
        width = max(map(len, texts))
        numeric = any(type(row[name]) in (int, float) for row in rows)
        cells.append([text.rjust(width) if numeric else text.ljust(width) for text in texts])
    for number, line in enumerate(zip(*cells, strict=True)):
        click.secho("  ".join(line).rstrip(), bold=not number or None)


def format_cell(value: object) -> str:
    if type(value) is float:
        return f"{value:z,.2f}"
    return f"{value:,}" if type(value) is int else printable(_as_text(value))


def _as_text(value: object) -> str:
    if isinstance(value, Mapping):
        return "; ".join(f"{key} {item}" for key, item in value.items())
    if isinstance(value, list):
        return "; ".join(map(str, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else str(value)


def spreadsheet_safe(value: object, other_separator: str = ";") -> object:
    """Escapes a CSV cell that a spreadsheet would run as a formula, even if it splits at the wrong sign."""
    if type(value) in (int, float):
        return value
    text = printable(_as_text(value))
    if other_separator in text:
        text = _FORMULA_AFTER[other_separator].sub(r"\g<0>'", text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def printable(text: str) -> str:
    """Escapes control characters, so that users' text such as a job's name cannot steer a terminal."""
    if text.isprintable():
        return text
    return "".join(letter if _is_harmless(letter) else repr(letter)[1:-1] for letter in text)


def _is_harmless(letter: str) -> bool:
    """Ordinary names have no-break spaces, soft hyphens, joiners, and letters that are newer than Python."""
    return (
        letter.isprintable() or letter in "\xad\u200c\u200d" or unicodedata.category(letter) in ("Zs", "Cn")
    )
