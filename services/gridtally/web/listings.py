"""A listing is a table whose search, order, count, pages and downloads cover every matching row.

    fields = [text("Project", lambda row: row.project), amount("Used", lambda row: row.used_millis)]
    table = listing(visit, "Balances", fields, all_rows, empty="No project has a grant yet.", sort="-used")

The `table` and `card` macros draw it. Its state is in the URL, and a download is answered from the same
view. Where a page has several listings, each but one needs a `key`, which starts its parameters.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, Literal, TypeVar

import flask

from gridtally.values.amounts import unit_to_read
from gridtally.web.downloads import FORMATS, MAX_WORKBOOK_ROWS, download
from gridtally.web.formatting import hours, number, percent
from gridtally.web.page import Visit
from gridtally.web.parameters import FilterError
from gridtally.web.tables import Column, Controls, Link, Meter, Table

T = TypeVar("T")
ROWS = 50
_BATCH = 5000
_MOST_BATCHES = 12
"""A page gives up on filling itself after this many reads, and offers the next page."""
_DIGITS = re.compile(r"\d{1,20}")


@dataclass(frozen=True)
class Field(Generic[T]):
    label: str
    value: Callable[[T], Any]
    """This is what is sorted, searched and downloaded: text, a number, a datetime, or None if unknown."""
    show: Callable[[T], object] | None = None
    """This makes the cell, for the rows of one page only. By default the cell is the value."""
    style: str = ""
    name: str = ""
    """The name heads the download's column, and stands in `sort`. By default it is made from the label."""
    only: Literal["", "page", "download"] = ""
    is_sortable: bool = True
    is_optional: bool = False
    """A page leaves this column out if all its cells there are empty."""

    @property
    def key(self) -> str:
        return self.name or re.sub(r"\W+", "_", self.label.lower()).strip("_")


def text(
    label: str, value: Callable[[T], str], url: Callable[[T], str] | None = None, **how: Any
) -> Field[T]:
    """With `url`, the text is a link."""
    return Field(label, value, url and (lambda row: Link(value(row), url(row)) if value(row) else ""), **how)


def figure(label: str, value: Callable[[T], float | None], **how: Any) -> Field[T]:
    return Field(label, value, lambda row: "" if (n := value(row)) is None else number(n), "number", **how)


def amount(
    label: str, millis: Callable[[T], int], unit: Callable[[T], str] = lambda _: "h", **how: Any
) -> Field[T]:
    """Shows hours, or TiB-months for the unit of storage."""

    def value(row: T) -> float:
        return round(millis(row) / unit_to_read(unit(row))[1], 6)

    return Field(label, value, lambda row: hours(millis(row), unit(row)), "number", **how)


def share(label: str, fraction: Callable[[T], float | None], **how: Any) -> Field[T]:
    """Shows a fraction as a meter, and downloads it in percent."""
    return Field(
        label,
        lambda row: None if (part := fraction(row)) is None else round(100 * part, 6),
        lambda row: "" if (part := fraction(row)) is None else Meter(percent(part), part),
        "number",
        **how,
    )


def moment(visit: Visit, label: str, seconds: Callable[[T], int], **how: Any) -> Field[T]:
    return Field(
        label,
        lambda row: datetime.fromtimestamp(time, visit.zone) if (time := seconds(row)) else None,
        lambda row: visit.moment(seconds(row)),
        "time",
        **how,
    )


def listing(
    visit: Visit,
    title: str,
    fields: Sequence[Field[T]],
    rows: Iterable[T],
    *,
    empty: str,
    sort: str = "",
    key: str = "",
    size: int = ROWS,
) -> Table:
    """Lists rows that are all at hand. Without `sort`, they start in the order given.

    `empty` says that nothing exists. If filters or a search leave no rows, the table says that instead.
    """
    view = _View(visit, title, fields, key, sort, [field.key for field in fields if field.is_sortable])
    matching = list(rows)
    is_long, words = len(matching) > min(size, 10), visit.text(view.parameter("search")).casefold().split()
    if not matching:
        empty = empty if key else visit.why_empty(empty)
    elif words:
        empty = "No row has these words."
        matching = [row for row in matching if _has_words(fields, row, words)]
    if view.order:
        [field] = [field for field in fields if field.key == view.order.lstrip("-")][:1]
        matching = _sorted(matching, field.value, view.order.startswith("-"))
    view.answer_download(matching)
    page = min(visit.number(view.parameter("page"), 1, 10**9), max(-(-len(matching) // size), 1))
    links = (
        Link("Previous", view.url(page=page - 1) if page > 1 else ""),
        Link("Next", view.url(page=page + 1) if page * size < len(matching) else ""),
    )
    start, can_search = (page - 1) * size, is_long or bool(words)
    return view.table(matching[start : start + size], start, len(matching), links, empty, can_search)


def stored_listing(
    visit: Visit,
    title: str,
    fields: Sequence[Field[T]],
    read: Callable[[str, str, int], tuple[Sequence[T], str]],
    *,
    empty: str,
    total: int | None,
    sortable: Sequence[str] = (),
    sort: str = "",
    key: str = "",
    size: int = ROWS,
) -> Table:
    """Lists rows that are too many to fetch, which the store filters and sorts.

    `read(order, page_token, page_size)` returns rows and the next token. It may return fewer than asked for.
    """
    view = _View(visit, title, fields, key, sort, sortable)

    def every_row(token: str = "") -> Iterator[T]:
        while True:
            rows, token = read(view.order, token, _BATCH)
            yield from rows
            if not token:
                return

    view.answer_download(every_row())
    # A position is the number of rows before it, a page token, and how many rows to skip after that token.
    position = re.fullmatch(r"(\d{1,10})\.(\d{1,4})\.(.*)", visit.text(view.parameter("after")) or "0.0.")
    if not position:
        raise FilterError(view.parameter("after"), "this link to a later page is damaged")
    start, skip, token = int(position[1]), int(position[2]), position[3]
    shown: list[T] = []
    for attempt in range(_MOST_BATCHES):
        rows, next_token = read(view.order, token, min((size << attempt) + skip, _BATCH))
        taken = rows[skip : skip + size - len(shown)]
        shown += taken
        if skip + len(taken) < len(rows):
            skip += len(taken)
            break
        skip, token = max(skip - len(rows), 0), next_token
        if len(shown) == size or not token:
            break
    end = start + len(shown)
    has_more = skip or (token and (end != total or read(view.order, token, 1)[0]))
    total = total if has_more else end
    links = (
        Link("First", view.url() if start or position[3] else ""),
        Link("Next", view.url(after=f"{end}.{skip}.{token}") if has_more else ""),
    )
    if not shown:
        empty = "There are no more rows." if start else empty if key else visit.why_empty(empty)
        empty = "None of the many rows that were read matches. The next page reads on." if has_more else empty
    return view.table(shown, start, total, links, empty, can_search=False)


def plain_table(fields: Sequence[Field[T]], rows: Sequence[T], empty: str) -> Table:
    """Shows a few rows as they come, without controls."""
    shown, cells = _cells(fields, rows)
    return Table([Column(field.label, field.style) for field in shown], cells, empty)


def _cells(fields: Sequence[Field[T]], rows: Sequence[T]) -> tuple[list[Field[T]], list[tuple[object, ...]]]:
    """Returns the fields that the page shows, and each row's cells."""
    shown, columns = [], []
    for field in fields:
        if field.only != "download":
            column = [(field.show or field.value)(row) for row in rows]
            if any(column) or not field.is_optional:
                shown.append(field)
                columns.append(column)
    return shown, list(zip(*columns, strict=True))


def _has_words(fields: Sequence[Field[T]], row: T, words: Sequence[str]) -> bool:
    values = (field.value(row) for field in fields if field.style != "number")
    whole = "\n".join(str(value) for value in values if value is not None).casefold()
    return all(word in whole for word in words)


def _sorted(rows: list[T], value: Callable[[T], Any], falling: bool) -> list[T]:
    """Puts unknown values last in either direction, and p2 before p10."""

    def rank(pair: tuple[Any, T]) -> Any:
        is_text = isinstance(pair[0], str)
        return _DIGITS.sub(lambda digits: digits[0].zfill(20), pair[0].casefold()) if is_text else pair[0]

    pairs = [(value(row), row) for row in rows]
    known = sorted((pair for pair in pairs if pair[0] not in (None, "")), key=rank, reverse=falling)
    return [row for _, row in known] + [row for first, row in pairs if first in (None, "")]


class _View(Generic[T]):
    """This holds what the URL says about one listing."""

    def __init__(
        self,
        visit: Visit,
        title: str,
        fields: Sequence[Field[T]],
        key: str,
        sort: str,
        sortable: Sequence[str],
    ) -> None:
        self.visit, self.title, self.fields, self.key, self.sortable = visit, title, fields, key, sortable
        orders = [sign + name for name in sortable for sign in ("", "-")]
        is_chosen = visit.text(self.parameter("sort"))
        self.order = visit.choice(self.parameter("sort"), orders) if is_chosen else sort

    def parameter(self, name: str) -> str:
        return f"{self.key}.{name}" if self.key else name

    def url(self, **changes: object) -> str:
        url = self.visit.url(**{self.parameter(name): value for name, value in changes.items()})
        return f"{url}#{self.key}" if self.key and "download" not in changes else url

    def answer_download(self, rows: Iterable[T]) -> None:
        is_csv_route = not self.key and flask.request.path.endswith(".csv")
        if self.visit.text(self.parameter("download")) or is_csv_route:
            fields = [field for field in self.fields if field.only != "page"]
            values = ([field.value(row) for field in fields] for row in rows)
            name = re.sub(r"[^a-z0-9]+", "-", self.title.lower()).strip("-") or "table"
            form = self.visit.choice(self.parameter("download"), FORMATS, "csv")
            flask.abort(download(name, [field.key for field in fields], values, form))

    def table(
        self,
        rows: Sequence[T],
        start: int,
        total: int | None,
        links: tuple[Link, Link],
        empty: str,
        can_search: bool,
    ) -> Table:
        fields, cells = _cells(self.fields, rows)
        if len(rows) == total:
            count = f"{total:,} row{'' if total == 1 else 's'}"
        else:
            count = f"Rows {start + 1:,} to {start + len(rows):,}" + (
                f" of {total:,}" if total else ", with more to come"
            )
        forms = [form for form in FORMATS if form != "xlsx" or (total or 0) <= MAX_WORKBOOK_ROWS]
        downloads = [Link(FORMATS[form], self.url(download=form)) for form in forms]
        controls = Controls(self.key, count, links, downloads, self.parameter("search") if can_search else "")
        return Table([self._column(field) for field in fields], cells, empty, controls)

    def _column(self, field: Field[T]) -> Column:
        key = field.key
        if key not in self.sortable:
            return Column(field.label, field.style)
        states: dict[str, Literal["ascending", "descending"]] = {key: "ascending", f"-{key}": "descending"}
        first = f"-{key}" if field.style in ("number", "time") else key
        turned = {key: f"-{key}", f"-{key}": key}.get(self.order, first)
        return Column(field.label, field.style, self.url(sort=turned), states.get(self.order, ""))
