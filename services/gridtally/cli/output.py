"""Rows on standard output; progress and warnings on standard error."""

import csv
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime

import click
import orjson

from gridtally_probe.output import printable

Row = Mapping[str, object]

output_option = click.option(
    "--output", "-o", type=click.Choice(["table", "json", "csv"], case_sensitive=False), default="table"
)


def show(
    rows: Iterable[Row], columns: Sequence[str], output: str, *, table: Sequence[str] = (), empty: str = ""
) -> None:
    """`table` names the columns that fit a terminal, and `empty` is said there when there is no row."""
    if output == "json":
        separator = "["
        for row in rows:
            sys.stdout.write(f"{separator}\n  {orjson.dumps({name: row[name] for name in columns}).decode()}")
            separator = ","
        print("[]" if separator == "[" else "\n]")
    elif output == "csv":
        writer = csv.writer(sys.stdout)
        writer.writerow(columns)
        writer.writerows([inert(row[name]) for name in columns] for row in rows)
    elif listed := list(rows):
        _print_table(listed, table or columns)
    elif empty:
        click.echo(empty, err=True)


def _print_table(rows: list[Row], columns: Sequence[str]) -> None:
    cells = []
    for name in columns:
        texts = [name.replace("_", " ").upper(), *(_readable(row[name]) for row in rows)]
        width = max(map(len, texts))
        numeric = any(type(row[name]) in (int, float) for row in rows)
        cells.append([text.rjust(width) if numeric else text.ljust(width) for text in texts])
    for number, line in enumerate(zip(*cells, strict=True)):
        click.secho("  ".join(line).rstrip(), bold=not number or None)


def _readable(value: object) -> str:
    if type(value) is float:
        return f"{value:,.2f}"
    return f"{value:,}" if type(value) is int else printable(_text(value))


def _text(value: object) -> str:
    if isinstance(value, Mapping):
        return "; ".join(f"{key} {each}" for key, each in value.items())
    if isinstance(value, list):
        return "; ".join(map(str, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else str(value)


def inert(value: object) -> object:
    """A spreadsheet would run a text that starts like a formula."""
    if type(value) in (int, float):
        return value
    text = printable(_text(value))
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def moment(seconds: int) -> str | None:
    """ISO 8601, in the zone of this host."""
    return datetime.fromtimestamp(seconds).astimezone().isoformat() if seconds else None


def say(text: str) -> None:
    click.echo(printable(text))


def warn(*texts: str) -> None:
    for text in texts:
        click.echo(f"Warning: {printable(text)}", err=True)


@contextmanager
def progress(doing: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Gives a function that advances a bar. Without a terminal, a line is printed every ten seconds."""
    if not sys.stderr.isatty():
        yield _Ticker(doing, total).advance
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(doing, total=total)
        yield lambda amount: bar.advance(task, amount)


class _Ticker:
    def __init__(self, doing: str, total: int | None) -> None:
        self._doing, self._total = doing, total
        self._done, self._last = 0, time.monotonic()

    def advance(self, amount: int) -> None:
        self._done += amount
        if time.monotonic() - self._last >= 10:
            self._last = time.monotonic()
            done = f"{self._done / self._total:.0%}" if self._total else f"{self._done:,}"
            click.echo(f"{self._doing}: {done}", err=True)
