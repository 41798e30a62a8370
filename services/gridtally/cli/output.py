"""Prints a command's messages, warnings and progress."""

import logging
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, NamedTuple

import click

from gridtally.values.amounts import HOURS_PER_MONTH, TIB_HOURS, hours
from gridtally_probe import iso_time as times
from gridtally_probe import output as printing
from gridtally_probe.output import Row, output_option, printable, spreadsheet_safe

__all__ = ["Row", "iso_time", "output_option", "progress", "say", "show", "spreadsheet_safe", "warn"]
Progress = AbstractContextManager[Callable[[int], None]]
"""This context manager gives a function to call with the number of items that were just done."""


def _no_progress(title: str, total: int | None) -> Progress:
    return nullcontext(lambda amount: None)


class Reporter(NamedTuple):
    """Long work, such as an upgrade, tells the operator through this how it is going."""

    say: Callable[[str], None] = logging.getLogger(__name__).warning
    progress: Callable[[str, int | None], Progress] = _no_progress


def show(
    rows: Iterable[Row],
    columns: Sequence[str],
    output: str,
    *,
    table: Sequence[str] = (),
    empty: str = "",
    spread: Sequence[str] = (),
) -> None:
    """Prints rows. For people, a table shows storage in TiB-months, where programs get TiB-hours.

    The `spread` columns map names to numbers. CSV gives each name a column that can be summed.
    """
    if output == "csv" and spread:
        return _show_spread(rows, columns, spread)
    return printing.show(
        map(_in_months, rows) if output == "table" else rows, columns, output, table=table, empty=empty
    )


def _show_spread(rows: Iterable[Row], columns: Sequence[str], spread: Sequence[str]) -> None:
    """The heading is known only after the last row, so the rows wait in a file."""
    import json
    import tempfile

    names: set[str] = set()
    with tempfile.TemporaryFile("w+") as waiting:
        for row in rows:
            cells: dict[str, Any] = {column: row[column] for column in columns}
            for column in set(spread) & set(columns):
                names.update(cells[column])
                cells |= {f"{column}_{name}": number for name, number in cells.pop(column).items()}
            print(json.dumps(cells), file=waiting)
        waiting.seek(0)
        heading = [
            title
            for column in columns
            for title in ([f"{column}_{name}" for name in sorted(names)] if column in spread else [column])
        ]
        printing.show((dict.fromkeys(heading, 0) | json.loads(line) for line in waiting), heading, "csv")


def iso_time(seconds: int | None, site: str = "") -> str | None:
    """Formats a time in the zone of its site, or of the first site, as the books count their days."""
    context = click.get_current_context(silent=True)
    return times.iso_time(seconds, context.obj.zone(site) if seconds and context and context.obj else None)


def row_of(message: Any, columns: Iterable[str], **given: object) -> dict[str, object]:
    """Returns the `given` cells, and fills each other column from the message's field of that name.

    The column `used_hours` also finds the field `used_millis`, and `raised` finds `raised_time`.
    """

    def cell(name: str) -> object:
        fields = message.DESCRIPTOR.fields_by_name
        if name == "time" or f"{name}_time" in fields:
            return iso_time(message.time if name == "time" else getattr(message, f"{name}_time"))
        if name not in fields and name.endswith("_hours"):
            return hours(getattr(message, f"{name.removesuffix('hours')}millis"))
        if name in ("from", "to"):
            return getattr(message, f"{name}_date") or None
        return list(getattr(message, name)) if fields[name].is_repeated else getattr(message, name)

    return {name: cell(name) for name in columns if name not in given} | given


def _in_months(row: Row) -> Row:
    if row.get("unit") != TIB_HOURS:
        return row
    return {**row, "unit": "TiB-months"} | {
        name: f"{value / HOURS_PER_MONTH:z,.2f} TiB-mo"
        for name, value in row.items()
        if isinstance(value, float) and name.endswith(("_hours", "/day")) and name[:4] not in ("cpu_", "gpu_")
    }


def say(text: str) -> None:
    click.echo(printable(text))


def warn(*texts: str) -> None:
    for text in texts:
        click.echo(f"Warning: {printable(text)}", err=True)


@contextmanager
def progress(doing: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Gives a function that advances a bar. Without a terminal, a line is printed every ten seconds."""
    if not sys.stderr.isatty():
        yield _ProgressLines(doing, total).advance
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(doing, total=total)
        yield lambda amount: bar.advance(task, amount)


TO_THE_TERMINAL = Reporter(lambda text: click.echo(printable(text), err=True), progress)


class _ProgressLines:
    def __init__(self, doing: str, total: int | None) -> None:
        self._doing, self._total = doing, total
        self._done, self._last = 0, time.monotonic()

    def advance(self, amount: int) -> None:
        self._done += amount
        if time.monotonic() - self._last >= 10:
            self._last = time.monotonic()
            done = f"{self._done / self._total:.0%}" if self._total else f"{self._done:,}"
            click.echo(f"{self._doing}: {done}", err=True)
