"""What the `table` macro draws. A cell is text, or a Link, Badge or Meter.

Make a Table directly only for a few rows that are all shown. `listings.py` makes the others.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

Tone = Literal["good", "warn", "bad", "plain"]


@dataclass(frozen=True)
class Column:
    """A column of plain text can also be given as just its label."""

    label: str
    style: str = ""
    """These are CSS classes: `number` aligns right, and `prose` is for sentences. Long names wrap anyway."""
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


class Controls(NamedTuple):
    """A listing has these around its rows."""

    key: str
    summary: str
    pager: tuple[Link, Link]
    downloads: Sequence[Link]
    search: str
    """This is the parameter of the search box, or "" for none."""


class Table(NamedTuple):
    columns: Sequence[Column | str]
    rows: Sequence[Sequence[object]]
    empty: str = "Nothing to show."
    """This is shown when there are no rows. Text in `backticks` is shown as a command."""
    controls: Controls | None = None


def is_long(cell: object) -> bool:
    """A long cell may wrap anywhere. A short one never wraps, so that no number or date is cut in two."""
    text = cell.text if isinstance(cell, Link) else cell
    return isinstance(text, str) and (len(text) > 20 or text.endswith(" TiB-months"))
