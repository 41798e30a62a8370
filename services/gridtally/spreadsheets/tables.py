"""Reads CSV or XLSX into tables with known columns, ISO dates and plain numbers."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import islice
from pathlib import PurePath
from typing import NamedTuple

from gridtally.spreadsheets.cells import DATES, NUMBERS, UNIT, Dates, Numbers
from gridtally.spreadsheets.columns import HOURS, MAX_ROWS, Header, HeaderError, Layout, match, squeezed
from gridtally.values.models import MAX_ERRORS_SHOWN
from gridtally_probe.errors import InputError

MAX_BYTES = 16 * 2**20
MAX_COLUMNS = 200
MAX_TITLE_ROWS = 30
SEPARATORS = ",;\t|"
WORKBOOK_SIGNATURES = _XLS, _XLSX = b"\xd0\xcf\x11\xe0", b"PK\x03\x04"
_NO_HOURS = ("-", "\u2013", "\u2014", "n/a", "none")

CsvRow = tuple[int, list[str]]
"""A row is its line number in the file, and its cells."""


class Conventions(NamedTuple):
    """The user gives these when a file does not show how it should be read."""

    encoding: str = "utf-8"
    date_order: str | None = None
    decimal_mark: str | None = None
    sheet: str | None = None


class CsvTable(NamedTuple):
    name: str
    kind: str
    columns: list[str]
    rows: list[CsvRow]
    warnings: list[str]
    ignored: Sequence[str] = ()
    """These are the titles of the columns that were not read."""


class _Candidate(NamedTuple):
    separator: str
    number: int
    header: Header


def read_csv(content: bytes, name: str, layouts: Sequence[Layout], conventions: Conventions) -> CsvTable:
    """Reads a table from CSV, or from the one sheet of an XLSX workbook that has such a table."""
    if content.startswith(_XLS):
        raise InputError(f"{name}: an old XLS workbook, or one with a password; save it as XLSX or CSV")
    if not content.startswith(_XLSX):
        return _read_text(decode(content, name, conventions.encoding), name, layouts, conventions)
    from gridtally.spreadsheets.workbooks import sheets_as_csv  # openpyxl is slow to load.

    sheets = sheets_as_csv(content, name, MAX_ROWS, MAX_COLUMNS)
    chosen = [title for title in sheets if (conventions.sheet or title).casefold() == title.casefold()]
    if not chosen:
        raise InputError(f"{name}: no sheet {conventions.sheet or 'is shown'}; it has {', '.join(sheets)}")
    tables, errors = {}, []
    for title in chosen:
        try:
            tables[title] = _read_text(sheets[title], f"{name}[{title}]", layouts, conventions)
        except HeaderError as error:
            errors.append(str(error))
    if not tables:
        raise HeaderError("\n".join(errors[:MAX_ERRORS_SHOWN]))
    if len(tables) > 1:
        raise InputError(f"{name}: the sheets {', '.join(tables)} all have tables; choose one with --sheet")
    [(title, table)] = tables.items()
    others = [other for other in chosen if other != title and sheets[other].strip(",\r\n")]
    table.warnings.extend(f"{name}: not read: the sheet {other}" for other in others)
    return table


def decode(content: bytes, name: str, encoding: str) -> str:
    try:
        return content.decode(encoding).removeprefix("\ufeff")
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(
            f"{name}:{line}: not {encoding.upper()} text; "
            "save it as CSV UTF-8, or give --encoding (cp1252, utf-16, ...)"
        ) from None
    except LookupError:
        raise InputError(f"--encoding: {encoding!r} is not an encoding of text") from None


def _read_text(text: str, name: str, layouts: Sequence[Layout], conventions: Conventions) -> CsvTable:
    text = unicodedata.normalize("NFC", text)  # An accented letter can be encoded in two ways.
    separator, number, header = _find_header(text, name, layouts)
    warnings = header.check(f"{name}:{number}")
    lines = ((line, cells) for line, cells in _lines(text, name, separator) if line > number)
    rows = _body(lines, name, header, warnings)
    table = tabulate(name, header, rows, conventions, commas_separate=separator == ",")
    if not table.rows:
        raise InputError(f"{name}:{number}: there are no rows under this header")
    return table._replace(warnings=warnings, ignored=header.ignored)


def _lines(text: str, name: str, separator: str) -> Iterator[CsvRow]:
    """Yields the rows that are not empty."""
    # The reader is strict, because an open quote would otherwise swallow every row after it.
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True
    )
    number = 1
    try:
        for raw in reader:
            if any(raw[MAX_COLUMNS:]):
                raise InputError(f"{name}:{number}: more than {MAX_COLUMNS} columns")
            if any(cells := [_unguarded(cell.strip()) for cell in raw[:MAX_COLUMNS]]):
                yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{name}:{number}: not valid CSV ({error}); check this row's quotes") from None


def _unguarded(cell: str) -> str:
    """Removes what exports add to stop a spreadsheet from reading text as a formula: '=text or ="text"."""
    if cell.startswith(("'=", "'+", "'-", "'@")):
        return cell[1:]
    return cell[2:-1] if cell.startswith('="') and cell.endswith('"') else cell


def _find_header(text: str, name: str, layouts: Sequence[Layout]) -> tuple[str, int, Header]:
    """Returns the separator, the line number and the header that show the most known columns."""
    declared = re.match(r'"?sep=(.)"?[,;\t]*[\r\n]', text, re.I)
    candidates = []
    for separator in declared[1] if declared and declared[1] not in '"\r' else SEPARATORS:
        with suppress(InputError):  # With the right separator, reading the rows reports it.
            for number, cells in islice(_lines(text, name, separator), MAX_TITLE_ROWS + 1):
                headers = (match(layout, cells) for layout in layouts)
                candidates += [_Candidate(separator, number, header) for header in headers if header.places]
    if not candidates:
        wanted = ", ".join(dict.fromkeys(column for layout in layouts for column in layout.required))
        raise HeaderError(
            f"{name}: no header in the first {MAX_TITLE_ROWS} rows names a column like {wanted}"
        )
    candidates.sort(key=lambda candidate: (_fit(candidate.header), -candidate.number), reverse=True)
    separator, number, best = candidates[0]
    if len(layouts) > 1:
        readings = [header for *place, header in candidates if place == [separator, number]]
        rivals = [header for header in readings if _fit(header) == _fit(best)]
        for header in readings:
            # `project,role` would do as projects, but only a table of memberships has both columns.
            if header.missing and set(header.places.values()) > set(best.places.values()):
                raise _incomplete(f"{name}:{number}", header)
        # A file name such as `groups.csv` settles a tie, even if most columns are unknown.
        stem = squeezed(PurePath(name).name)
        named = [header for header in readings if squeezed(header.layout.kind)[:-1] in stem]
        if len(fitting := [header for header in named if header in rivals]) == 1:
            return separator, number, fitting[0]
        if len(best.places) == 1:
            if named and named[0].missing:
                raise _incomplete(f"{name}:{number}", named[0])
            # The column that was not understood may be the one that another kind needs.
            if best.ignored and len(rivals) == 1:
                needs = (
                    f"{h.layout.kind} would need the column {h.missing[0]}" for h in readings if h.missing
                )
                raise InputError(
                    f"{name}:{number}: the column {best.ignored[0][:100]!r} is unknown; "
                    + "; ".join([*needs, f"if this is a table of {best.layout.kind}, say so with --kind"])
                )
        if len(rivals) > 1 or len(best.ignored) > len(best.places.keys() - {"from", "to"}):
            kinds = " or ".join(rival.layout.kind for rival in rivals)
            raise InputError(f"{name}:{number}: is this a table of {kinds}? Say so with --kind")
        if best.missing:
            raise _incomplete(f"{name}:{number}", best)
    return separator, number, best


def _incomplete(place: str, header: Header) -> InputError:
    return InputError(
        f"{place}: a table of {header.layout.kind} needs the column {header.missing[0]}; "
        "if this is another kind of table, say so with --kind"
    )


def _fit(header: Header) -> tuple[int, bool, int]:
    return len(header.places) - len(header.missing), not header.missing, len(header.layout.required)


def _body(lines: Iterable[CsvRow], name: str, header: Header, warnings: list[str]) -> Iterator[CsvRow]:
    titles = list(header.titles)
    while not titles[-1]:
        titles.pop()
    width = len(titles)
    for number, cells in lines:
        if any(cells[width:]):
            raise InputError(
                f"{name}:{number}: more cells than the header's {width}; quote one that holds the separator"
            )
        cells = cells[:width] + [""] * (width - len(cells))
        first = next(filter(None, cells))
        incomplete = not all(cells[header.places[column]] for column in header.layout.required)
        # A complete row may be of a project called Total, but no machine or award has that name.
        no_such_name = "score" in header.layout.columns or header.layout.kind == "awards"
        total = squeezed(first) in ("total", "totals", "grandtotal", "sum") and (incomplete or no_such_name)
        if total or (first.startswith(("#", "```")) and not any(cells[1:])):
            warnings.append(f"{name}:{number}: not read: a comment or a total")
        elif cells != titles:
            yield number, cells


def tabulate(
    name: str,
    header: Header,
    lines: Iterable[CsvRow],
    conventions: Conventions,
    *,
    commas_separate: bool = False,
) -> CsvTable:
    """Returns a table of the known columns, with dates as YYYY-MM-DD and numbers with a decimal point."""
    columns, places = list(header.places), list(header.places.values())
    most = header.layout.max_rows
    rows = [(number, [cells[place] for place in places]) for number, cells in islice(lines, most + 1)]
    if len(rows) > most:
        raise InputError(f"{name}: more than {most:,} rows")

    def all_of(wanted: frozenset[str]) -> Iterator[str]:
        indices = [index for index, column in enumerate(columns) if column in wanted]
        return (cells[index] for _, cells in rows for index in indices)

    numeric = NUMBERS | {column for column in columns if column.startswith(HOURS)}
    dates = Dates(all_of(DATES), conventions.date_order)
    numbers = Numbers(all_of(numeric), conventions.decimal_mark, commas_separate=commas_separate)
    read_date = dates.moment if "until" in header.layout.columns else dates.day
    readers: dict[str, Callable[[str], str]] = dict.fromkeys(DATES, cache(read_date))
    readers |= {column: partial(numbers.number, column) for column in NUMBERS}
    readers |= {column: partial(_hours, numbers, header, column) for column in numeric - NUMBERS}
    if "until" in header.places and squeezed(header.titles[header.places["until"]]) != "until":
        readers["until"] = dates.last_moment
    typed = [(index, readers[column]) for index, column in enumerate(columns) if column in readers]

    def convert_cells() -> Iterator[str]:
        for number, cells in rows:
            for index, read in typed:
                try:
                    cells[index] = cells[index] and read(cells[index])
                except ValueError as error:
                    yield f"{name}:{number}: {header.titles[places[index]]}: {error}"

    if errors := list(islice(convert_cells(), MAX_ERRORS_SHOWN)):
        raise InputError("\n".join(errors))
    return CsvTable(name, header.layout.kind, columns, rows, [])


def _hours(numbers: Numbers, header: Header, column: str, text: str) -> str:
    """Reads a cell of one category's column, in hours."""
    if text.lower() in _NO_HOURS:
        return "0"
    hours, title = numbers.number("hours", text), header.titles[header.places[column]].replace("_", " ")
    if column not in header.layout.storage_columns:
        if "tib" in text.casefold():
            raise ValueError(f"{text!r} is an amount of storage, which this category is not")
    elif hours != "0" and not UNIT.search(text):
        if re.search(r"\btib\W*mo", title, re.I):
            return numbers.number("hours", f"{text} TiB-months")
        if not re.search(r"\b(h|hrs?|hours?|heures)\b", title, re.I):
            raise ValueError(f"{text!r} needs a unit: put (TiB-months) or (TiB-hours) in the column's title")
    return hours
