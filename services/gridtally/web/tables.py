"""Tables for the `table` macro, and as CSV. A cell is text, or a Link, Badge or Meter."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Literal, NamedTuple

import flask
from more_itertools import chunked

from gridtally_probe.output import spreadsheet_safe

Tone = Literal["good", "warn", "bad", "plain"]


@dataclass(frozen=True)
class Column:
    """A column of plain text can also be given as just its label."""

    label: str
    style: str = ""
    """These are CSS classes: `number` aligns right, `prose` wraps, and `minor` is hidden on a phone."""
    sort_url: str = ""
    sorted: Literal["", "ascending", "descending"] = ""


@dataclass(frozen=True)
class Number(Column):
    style: str = "number"


class Link(NamedTuple):
    text: str
    url: str


class Badge(NamedTuple):
    """A badge is a coloured word. Its text and its symbol say all that its colour does."""

    text: str
    tone: Tone = "plain"


class Meter(NamedTuple):
    text: str
    fraction: float


class Table(NamedTuple):
    columns: Sequence[Column | str]
    rows: Sequence[Sequence[object]]
    empty: str = "Nothing to show."
    """This is shown when there are no rows. Text in `backticks` is shown as a command."""


def download(name: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> flask.Response:
    """Streams rows as CSV. The first is read at once, so that a refusal is an error page, not a cut file."""
    rest = iter(rows)
    first = [columns, *islice(rest, 1)]
    response = flask.Response(_chunks(chain(first, rest)), mimetype="text/csv")
    response.headers.set("Content-Disposition", "attachment", filename=name)
    return response


def _chunks(rows: Iterator[Sequence[object]]) -> Iterator[str]:
    for chunk in chunked(rows, 1000):
        text = io.StringIO()
        csv.writer(text).writerows(map(spreadsheet_safe, row) for row in chunk)
        yield text.getvalue()
