"""A file of `sacct -P` output: finds its columns and its delimiter."""

import logging
import re
from collections.abc import Generator, Iterable, Iterator
from itertools import chain, islice

from gridtally_probe.errors import InputError
from gridtally_probe.reading import NotARun, Reading, ReadOptions
from gridtally_probe.slurm import columns, runaway
from gridtally_probe.slurm.lines import MAX_BANNER_LINES, MAX_LINE_LENGTH, UnterminatedLine
from gridtally_probe.slurm.records import JOB_ID
from gridtally_probe.slurm.sacct_row import RowParser
from gridtally_probe.wire.usage_pb2 import UsageRecord

MAX_LINES_IN_ROW = 200

_FEWEST_COLUMNS = 4
"""A line of a banner may look like a header of two or three."""
_STATE = re.compile(r"\b(COMPLETED|FAILED|CANCELLED|TIMEOUT|RUNNING|PENDING|NODE_FAIL|OUT_OF_ME)")

log = logging.getLogger(__name__)


def find_start(top: list[str], options: ReadOptions) -> int | None:
    """The header, or else the first row that has the columns of --fields."""
    if header := _find_header(top, options, _FEWEST_COLUMNS):
        return header[0]
    width = len(options.fields or ())
    rows = (at for at, line in enumerate(top) if 0 < width <= line.count(_delimiter(options)) + 1)
    return next(rows, None)


def resembles_sacct(top: list[str], options: ReadOptions) -> bool:
    """For output without an opening: it has no header, or too few columns."""
    if _has_given_columns(top, options) or _find_header(top, options, 2):
        return True
    for line in top[:5]:
        fields = line.split(_delimiter(options))
        if len(fields) > 3 and any(map(JOB_ID.fullmatch, fields)):
            return True
        if (words := line.split()) and JOB_ID.fullmatch(words[0]) and _STATE.search(line):
            return True
    return False


def read(lines: Iterable[str], name: str, options: ReadOptions) -> Iterator[Reading]:
    lines = iter(lines)
    top = list(islice(lines, MAX_BANNER_LINES))
    if not "".join(top).strip() and len(top) < MAX_BANNER_LINES:
        return
    fewest = _FEWEST_COLUMNS if _has_given_columns(top, options) else 2
    if header := _find_header(top, options, _FEWEST_COLUMNS) or _find_header(top, options, fewest):
        at, names, delimiter = header
        quoted = '"' in top[at]
    elif _has_given_columns(top, options):
        names, delimiter = (
            [columns.canonical_name(field) for field in options.fields or ()],
            _delimiter(options),
        )
        at = find_start(top, options) or 0
        quoted = top[at].startswith('"') and names[0] not in columns.FREE_TEXT
    else:
        raise InputError(
            f"{name}: sacct output with no header. If it is from sacct -P, name its columns with --fields. "
            f"Or: {columns.EXPORT_ADVICE}"
        )
    columns.require(names, name)
    layout = RowParser(names, delimiter, options, quoted=quoted)
    # What stands above is a banner, up to the first line that may be a row.
    for number, line in enumerate(top[:at]):
        if sum(map(bool, line.split(delimiter))) * 2 > len(names) or (not header and layout.has_id(line)):
            break
        top[number] = ""
    if layout.free:
        log.warning(
            "%s has columns that users write (%s), where they could imitate rows. Bill without them.",
            name,
            ", ".join(names[index] for index in layout.free),
        )
    yield from ParsableTable(layout, name).read(chain(top, lines))


def _delimiter(options: ReadOptions) -> str:
    return options.delimiter or "|"


def _has_given_columns(top: list[str], options: ReadOptions) -> bool:
    return bool(options.fields) and any(_delimiter(options) in line for line in top)


def _find_header(top: list[str], options: ReadOptions, fewest: int) -> tuple[int, list[str], str] | None:
    for at, line in enumerate(top):
        if (header := columns.parse_header(line, options.delimiter)) and len(header[0]) >= fewest:
            return at, *header
    return None


class ParsableTable:
    def __init__(self, layout: RowParser, name: str, *, cap_overdue: bool = True) -> None:
        self._layout = layout
        self._name = name
        self._cap_overdue = cap_overdue
        self._broken: list[str] = []
        """The lines so far of a row that cannot be read, but may go on."""
        self._broken_at = 0
        self._after_row = False

    def read(self, lines: Iterable[str], first_number: int = 1) -> Iterator[Reading]:
        numbered = enumerate(lines, first_number)
        while (yield from self._read_until_new_header(numbered)):
            pass
        yield from self._give_up()

    def _read_until_new_header(self, numbered: Iterator[tuple[int, str]]) -> Generator[Reading, None, bool]:
        layout, broken = self._layout, self._broken
        read, delimiter, width, spreadsheet = (
            layout.rows.read,
            layout.delimiter,
            layout.width,
            layout.spreadsheet,
        )
        for number, line in numbered:
            fields = layout.split(line) if spreadsheet else line.split(delimiter)
            if len(fields) == width and not broken and type(line) is str and len(line) <= MAX_LINE_LENGTH:
                try:
                    reading = read(fields)
                except ValueError:
                    pass
                else:
                    self._after_row = True
                    yield (
                        reading
                        if isinstance(reading, NotARun) or reading.finished
                        else self._checked(reading)
                    )
                    continue
            yield from self._read_odd(number, line)
            if self._layout is not layout:
                return True
        return False

    def _read_odd(self, number: int, line: str) -> Iterator[Reading]:
        layout = self._layout
        if self._broken:
            alone = self._attempt(line)
            if isinstance(alone, str) and not self._starts_anew(line):
                yield from self._extend(line)
                return
            stops_short = len(layout.split("\n".join(self._broken))) < layout.width
            yield from self._give_up()
            if stops_short and isinstance(alone, UsageRecord):
                alone.flags.append("after-broken-row")  # It may be the rest of that row's name.
                self._after_row = True
                yield self._checked(alone)
                return
        if not line.replace(layout.delimiter, "").strip(' \t\r"\ufeff\x1a'):
            return
        reading = self._attempt(line)
        if not isinstance(reading, str):
            self._after_row = True
            yield self._checked(reading)
        elif found := columns.parse_header(line, layout.delimiter):
            yield from self._change_columns(number, line, found[0])
        elif self._may_go_on(line) and (layout.resembles_row(line) or not self._continues(line)):
            self._broken.append(line)
            self._broken_at = number
        elif not self._continues(line):
            self._after_row = False
            yield layout.reject(line, f"{self._name}:{number}", reading)

    def _continues(self, line: str) -> bool:
        """The line is more of the text that ends the row before it."""
        return self._after_row and self._layout.open_ended and not self._layout.resembles_row(line)

    def _may_go_on(self, text: str) -> bool:
        """The text reaches a column that can hold a line break."""
        layout = self._layout
        if not layout.free or isinstance(text, UnterminatedLine) or len(text) > MAX_LINE_LENGTH // 16:
            return False
        return len(layout.split(text)) > layout.free[0]

    def _starts_anew(self, line: str) -> bool:
        layout = self._layout
        if columns.parse_header(line, layout.delimiter):
            return True
        return layout.has_id(line) and len(layout.split(line)) >= layout.width

    def _extend(self, line: str) -> Iterator[Reading]:
        self._broken.append(line)
        text = "\n".join(self._broken)
        if isinstance(line, UnterminatedLine):
            text = UnterminatedLine(text)
        reading = self._attempt(text)
        if not isinstance(reading, str):
            self._broken.clear()
            self._after_row = True
            yield self._checked(reading)
        elif len(self._broken) >= MAX_LINES_IN_ROW or not self._may_go_on(text):
            yield from self._give_up()

    def _give_up(self) -> Iterator[Reading]:
        """Sets the broken row aside, apart from any other that was taken for the rest of it."""
        rows: list[tuple[int, list[str]]] = []
        for number, line in enumerate(self._broken, self._broken_at):
            if not rows or self._layout.resembles_row(line):
                rows.append((number, []))
            rows[-1][1].append(line)
        for number, lines in rows:
            text = lines[0] if len(lines) == 1 else "\n".join(lines).rstrip("\n")
            own = self._attempt(text)
            reason = own if isinstance(own, str) else "the row may be part of the name in the row before it"
            yield self._layout.reject(text, f"{self._name}:{number}", reason)
        self._broken.clear()
        self._after_row = False

    def _change_columns(self, number: int, line: str, names: list[str]) -> Iterator[Reading]:
        self._after_row = False
        quoted = '"' in line
        if (names, quoted) == (self._layout.columns, self._layout.quoted):
            return
        place = f"{self._name}:{number}"
        if lacking := columns.missing(names):
            yield self._layout.reject(line, place, f"a new header lacks the columns {', '.join(lacking)}")
            return
        if self._layout.free:
            log.warning(
                "%s: the columns change here. Check that this header is not part of a job's name.", place
            )
        self._layout = RowParser(names, self._layout.delimiter, self._layout.options, quoted=quoted)

    def _attempt(self, text: str) -> UsageRecord | NotARun | str:
        """The reading, or why there is none."""
        try:
            return self._layout.read(text)
        except ValueError as error:
            return str(error)

    def _checked(self, reading: UsageRecord | NotARun) -> Reading:
        if self._cap_overdue and isinstance(reading, UsageRecord) and not reading.finished:
            runaway.cap_if_overdue(reading)
        return reading
