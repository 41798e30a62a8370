"""Reads the output of `sacct -P` (--parsable2), with any columns and any delimiter."""

import logging
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from gridtally_probe.errors import InputError
from gridtally_probe.packing import PackedRecord
from gridtally_probe.reading import BulkReading, NotARun, Reading, ReadOptions
from gridtally_probe.slurm import columns, measurements, runaway
from gridtally_probe.slurm.lines import MAX_BANNER_LINES, MAX_LINE_LENGTH, UnterminatedLine
from gridtally_probe.slurm.records import JOB_ID
from gridtally_probe.slurm.sacct_row import RowParser
from gridtally_probe.wire.usage_pb2 import UsageRecord

MAX_LINES_IN_ROW = 200

_FEWEST_COLUMNS = 4
"""A header needs this many columns, since a line of a login banner may look like a shorter one."""
_STATE = re.compile(r"\b(COMPLETED|FAILED|CANCELLED|TIMEOUT|RUNNING|PENDING|NODE_FAIL|OUT_OF_ME)")

log = logging.getLogger(__name__)


def find_start(first_lines: list[str], options: ReadOptions) -> int | None:
    """Returns the index of the header, or else of the first row that has the columns of --fields."""
    if header := _find_header(first_lines, options, _FEWEST_COLUMNS):
        return header[0]
    width = len(options.fields or ())
    rows = (
        line_index
        for line_index, line in enumerate(first_lines)
        if 0 < width <= line.count(_delimiter(options)) + 1
    )
    return next(rows, None)


def resembles_sacct(first_lines: list[str], options: ReadOptions) -> bool:
    """Tells whether lines look like sacct output that lacks a header or has too few columns."""
    if _has_given_columns(first_lines, options) or _find_header(first_lines, options, 2):
        return True
    for line in first_lines[:5]:
        fields = line.split(_delimiter(options))
        if len(fields) > 3 and any(map(JOB_ID.fullmatch, fields)):
            return True
        if (words := line.split()) and JOB_ID.fullmatch(words[0]) and _STATE.search(line):
            return True
    return False


def read(lines: Iterable[str], name: str, options: ReadOptions) -> Iterator[BulkReading]:
    lines = iter(lines)
    first_lines = list(islice(lines, MAX_BANNER_LINES))
    if not "".join(first_lines).strip() and len(first_lines) < MAX_BANNER_LINES:
        return
    min_columns = _FEWEST_COLUMNS if _has_given_columns(first_lines, options) else 2
    if header := _find_header(first_lines, options, _FEWEST_COLUMNS) or _find_header(
        first_lines, options, min_columns
    ):
        start_index, names, delimiter = header
        quoted = '"' in first_lines[start_index]
    elif _has_given_columns(first_lines, options):
        names = [columns.canonical_name(field) for field in options.fields or ()]
        delimiter = _delimiter(options)
        start_index = find_start(first_lines, options) or 0
        quoted = first_lines[start_index].startswith('"') and names[0] not in columns.FREE_TEXT
    else:
        raise InputError(
            f"{name}: sacct output with no header. If it is from sacct -P, name its columns with --fields. "
            f"Or: {columns.EXPORT_ADVICE}"
        )
    columns.require(names, name)
    parser = RowParser(names, delimiter, options, quoted=quoted)
    # Lines above the header are a login banner, up to the first one that may be a row.
    for number, line in enumerate(first_lines[:start_index]):
        if sum(map(bool, line.split(delimiter))) * 2 > len(names) or (not header and parser.has_id(line)):
            break
        first_lines[number] = ""
    if parser.free_text_indexes:
        log.warning(
            "%s has columns that users write (%s), where they could imitate rows. Bill without them.",
            name,
            ", ".join(names[index] for index in parser.free_text_indexes),
        )
    yield from ParsableTable(parser, name).read(chain(first_lines, lines))


def _delimiter(options: ReadOptions) -> str:
    return options.delimiter or "|"


def _has_given_columns(first_lines: list[str], options: ReadOptions) -> bool:
    return bool(options.fields) and any(_delimiter(options) in line for line in first_lines)


def _find_header(
    first_lines: list[str], options: ReadOptions, min_columns: int
) -> tuple[int, list[str], str] | None:
    for line_index, line in enumerate(first_lines):
        if (header := columns.parse_header(line, options.delimiter)) and len(header[0]) >= min_columns:
            return line_index, *header
    return None


class ParsableTable:
    """Reads the rows of a table. A row runs over several lines when a job's name holds a line break."""

    def __init__(self, parser: RowParser, name: str, *, cap_overdue: bool = True) -> None:
        self._parser = parser
        self._name = name
        self._cap_overdue = cap_overdue
        self._pending_lines: list[str] = []
        """These are the lines so far of a row that is unreadable, but that the next line may complete."""
        self._pending_line_number = 0
        self._after_row = False

    def read(self, lines: Iterable[str]) -> Iterator[BulkReading]:
        numbered = enumerate(lines, 1)
        parser = None
        while parser is not self._parser:
            parser, readings = self._parser, self._read_until_new_header(numbered)
            yield from measurements.with_steps(readings) if parser.builder.has_measurements else readings
        yield from self._reject_pending_row()

    def _read_until_new_header(self, numbered: Iterator[tuple[int, str]]) -> Iterator[BulkReading]:
        parser, pending_lines = self._parser, self._pending_lines
        read, delimiter = parser.builder.read_packed, parser.delimiter
        width, may_be_quoted = parser.width, parser.may_be_quoted
        for number, line in numbered:
            fields = parser.split(line) if may_be_quoted else line.split(delimiter)
            if (
                len(fields) == width
                and not pending_lines
                and type(line) is str
                and len(line) <= MAX_LINE_LENGTH
            ):
                try:
                    reading = read(fields)
                except ValueError:
                    pass
                else:
                    self._after_row = True
                    yield reading if isinstance(reading, PackedRecord) else self._cap_if_overdue(reading)
                    continue
            yield from self._read_irregular_line(number, line)
            if self._parser is not parser:
                return

    def _read_irregular_line(self, number: int, line: str) -> Iterator[Reading]:
        parser = self._parser
        if self._pending_lines:
            line_reading = self._try_read(line)
            if isinstance(line_reading, str) and not self._starts_new_row(line):
                yield from self._extend_pending_row(line)
                return
            stops_short = len(parser.split("\n".join(self._pending_lines))) < parser.width
            yield from self._reject_pending_row()
            if stops_short and isinstance(line_reading, UsageRecord):
                line_reading.flags.append("after-broken-row")  # It may be the rest of that row's name.
                self._after_row = True
                yield self._cap_if_overdue(line_reading)
                return
        if not line.replace(parser.delimiter, "").strip(' \t\r"\ufeff\x1a'):
            return
        reading = self._try_read(line)
        if not isinstance(reading, str):
            self._after_row = True
            yield self._cap_if_overdue(reading)
        elif header := columns.parse_header(line, parser.delimiter):
            yield from self._change_columns(number, line, header[0])
        elif self._may_continue(line) and (
            parser.resembles_row(line) or not self._continues_previous_row(line)
        ):
            self._pending_lines.append(line)
            self._pending_line_number = number
        elif not self._continues_previous_row(line):
            self._after_row = False
            yield parser.reject(line, f"{self._name}:{number}", reading)

    def _continues_previous_row(self, line: str) -> bool:
        """Tells whether the line is the rest of the free text that ends the previous row."""
        return self._after_row and self._parser.ends_with_free_text and not self._parser.resembles_row(line)

    def _may_continue(self, text: str) -> bool:
        """Tells whether the text reaches a column that can hold a line break."""
        parser = self._parser
        if (
            not parser.free_text_indexes
            or isinstance(text, UnterminatedLine)
            or len(text) > MAX_LINE_LENGTH // 16
        ):
            return False
        return len(parser.split(text)) > parser.free_text_indexes[0]

    def _starts_new_row(self, line: str) -> bool:
        parser = self._parser
        if columns.parse_header(line, parser.delimiter):
            return True
        return parser.has_id(line) and len(parser.split(line)) >= parser.width

    def _extend_pending_row(self, line: str) -> Iterator[Reading]:
        self._pending_lines.append(line)
        text = "\n".join(self._pending_lines)
        if isinstance(line, UnterminatedLine):
            text = UnterminatedLine(text)
        reading = self._try_read(text)
        if not isinstance(reading, str):
            self._pending_lines.clear()
            self._after_row = True
            yield self._cap_if_overdue(reading)
        elif len(self._pending_lines) >= MAX_LINES_IN_ROW or not self._may_continue(text):
            yield from self._reject_pending_row()

    def _reject_pending_row(self) -> Iterator[Reading]:
        """Rejects the incomplete row. Any of its lines that looks like a row is rejected separately."""
        rows: list[tuple[int, list[str]]] = []
        for number, line in enumerate(self._pending_lines, self._pending_line_number):
            if not rows or self._parser.resembles_row(line):
                rows.append((number, []))
            rows[-1][1].append(line)
        for number, lines in rows:
            text = lines[0] if len(lines) == 1 else "\n".join(lines).rstrip("\n")
            reading = self._try_read(text)
            reason = (
                reading
                if isinstance(reading, str)
                else "the row may be part of the name in the row before it"
            )
            yield self._parser.reject(text, f"{self._name}:{number}", reason)
        self._pending_lines.clear()
        self._after_row = False

    def _change_columns(self, number: int, line: str, names: list[str]) -> Iterator[Reading]:
        self._after_row = False
        quoted = '"' in line
        if (names, quoted) == (self._parser.columns, self._parser.quoted):
            return
        place = f"{self._name}:{number}"
        if missing_names := columns.missing(names):
            yield self._parser.reject(
                line, place, f"a new header lacks the columns {', '.join(missing_names)}"
            )
            return
        if self._parser.free_text_indexes:
            log.warning(
                "%s: the columns change here. Check that this header is not part of a job's name.", place
            )
        self._parser = RowParser(names, self._parser.delimiter, self._parser.options, quoted=quoted)

    def _try_read(self, text: str) -> UsageRecord | NotARun | str:
        """Returns the row's reading, or the reason why it cannot be read."""
        try:
            return self._parser.read(text)
        except ValueError as error:
            return str(error)

    def _cap_if_overdue(self, reading: UsageRecord | NotARun) -> Reading:
        if self._cap_overdue and isinstance(reading, UsageRecord) and not reading.finished:
            runaway.cap_if_overdue(reading)
        return reading
